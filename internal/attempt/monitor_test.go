package attempt

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// A slowReader delays each Read.
type slowReader struct {
	io.Reader
	delay time.Duration
}

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(r.delay)
	return r.Reader.Read(p)
}

func TestMonitorUpload_Timeouts(t *testing.T) {
	t.Parallel()
	const short, long = 400 * time.Millisecond, time.Minute
	timeout, stall := Settings{Timeout: time.Second}, Settings{Stall: time.Second}
	for name, test := range map[string]struct {
		settings                              Settings
		sourceDelay, sendDelay, responseDelay time.Duration
		usesGetBody                           bool
		expected                              error
	}{
		"timeout, steady progress":        {settings: timeout, sourceDelay: short, sendDelay: short},
		"timeout, progress after GetBody": {settings: timeout, sendDelay: short, usesGetBody: true},
		"timeout, a blocked send":         {settings: timeout, sendDelay: long, expected: ErrTimeout},
		"timeout, an idle source":         {settings: timeout, sourceDelay: long, expected: ErrTimeout},
		"timeout, a slow response":        {settings: timeout, responseDelay: long, expected: ErrTimeout},
		"stall, steady progress":          {settings: stall, sendDelay: short},
		"stall, a blocked send":           {settings: stall, sendDelay: long, expected: errUploadStalled},
		"stall, the same after GetBody":   {settings: stall, sendDelay: long, usesGetBody: true, expected: errUploadStalled},
		"stall, an idle source":           {settings: stall, sourceDelay: long},
		"stall, a slow response":          {settings: stall, responseDelay: long},
	} {
		synctest.Test(t, func(t *testing.T) {
			var upload io.Reader = strings.NewReader(strings.Repeat("x", 10*maxMonitoredRead))
			if test.sourceDelay > 0 {
				upload = slowReader{upload, test.sourceDelay}
			}
			base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
				body, caller := req.Body, clock.NewCaller(req)
				if test.usesGetBody {
					body, _ = req.GetBody()
				}
				buffer := make([]byte, 1<<20)
				for caller.Err() == nil {
					if _, err := body.Read(buffer); err != nil {
						break
					}
					_ = caller.Sleep(test.sendDelay)
				}
				return new(http.Response), caller.Sleep(test.responseDelay)
			})
			_, err := prepareAttempt(t, "PUT", upload, test.settings).Send(base, neverOverridesTimeout)
			assert.Equal(t, test.expected, err, name)
		})
	}
}

func TestMonitorUpload_SmallBodyInMemory_StaysUnwrapped(t *testing.T) {
	t.Parallel()
	resp, err := prepareAttempt(t, "PUT", strings.NewReader("x"), Settings{Timeout: time.Hour}).Send(respondWith(200, nil), neverOverridesTimeout)
	require.NoError(t, err)
	assert.True(t, httpmsg.IsInMemory(resp.Request.Body))
}

func TestDownloadMonitor_CountsOnlyTheTimeInsideARead(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		body, writer := io.Pipe()
		go func() { _, _ = io.WriteString(writer, "ab") }()
		resp, err := prepareAttempt(t, "GET", nil, Settings{Stall: time.Second}).Send(respondWith(200, body), neverOverridesTimeout)
		require.NoError(t, err)
		_, _ = resp.Body.Read(make([]byte, 1))
		time.Sleep(time.Hour)

		startTime := time.Now()
		rest, err := io.ReadAll(resp.Body)
		assert.Equal(t, "b", string(rest))
		assert.Equal(t, ErrStalled, err)
		assert.Equal(t, time.Second, time.Since(startTime))
	})
}
