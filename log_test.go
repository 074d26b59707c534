package retryhttp_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestLogger_RetryAndStop_WritesOneRecordEach(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var output bytes.Buffer
		transport := retryhttp.New(testutil.NewScript(testutil.FailWith(io.EOF), testutil.RespondWithStatus(503), testutil.RespondWithStatus(404)), retryhttp.MaxAttempts(2), testutil.UseConstantBackoff(time.Second), testutil.LogTo(&output, slog.LevelInfo))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, `level=INFO msg="retryhttp: retry" method=GET host=api.test attempt=1 reason=backoff error=EOF delay=1s
level=WARN msg="retryhttp: stop" method=GET host=api.test attempt=2 reason=max_attempts status=503
`, output.String())
	})
}

func TestRedaction_SecretInErrorText_IsNotLoggedOrReturned(t *testing.T) {
	t.Parallel()
	const secretURL = "https://SECRET:SECRET@api.test/SECRET/path?token=SECRET#SECRET"
	for name, below := range map[string]error{
		"a plain error":    io.EOF,
		"a url.Error":      &url.Error{Op: "Get", URL: secretURL + " SECRET\" SECRET", Err: io.EOF},
		"a URL in text":    fmt.Errorf("fetch %s failed: %w", secretURL, io.EOF),
		"another scheme":   fmt.Errorf("postgres://me:SECRET@SECRET@db.test/SECRET: %w", io.EOF),
		"the request line": fmt.Errorf("no route for GET /SECRET/path?token=SECRET: %w", io.EOF),
		"control bytes":    fmt.Errorf("a\nlevel=ERROR \x1b[31m: %w", io.EOF),
	} {
		t.Run(name, func(t *testing.T) {
			var output bytes.Buffer
			err := testutil.SendRequest(retryhttp.New(testutil.FailWith(below), testutil.NoBackoff, testutil.LogTo(&output, slog.LevelDebug)), testutil.NewGet(t, secretURL, "Authorization", "SECRET")).Err
			require.ErrorIs(t, err, below)
			for _, text := range []string{err.Error(), fmt.Sprintf("%+v", err), strings.Split(output.String(), "\n")[0]} {
				assert.NotContains(t, text, "SECRET")
				assert.NotRegexp(t, `[\x00-\x1f]`, text)
				assert.Regexp(t, "GET.*api.test.*EOF", text)
			}
		})
	}
}

func TestLogger_CallsThatOnlyWaitInAnOutage_WriteAtMostTwoRecordsEach(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const callCount = 300
		var output bytes.Buffer
		base := testutil.NewScript(testutil.DelayStep(time.Millisecond, testutil.RespondWithStatus(503)))
		transport := retryhttp.New(base, testutil.LogTo(&output, slog.LevelInfo))
		var calls sync.WaitGroup
		for range callCount {
			calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)) })
		}
		calls.Wait()
		retryCount := base.CountSends() - callCount
		assert.Less(t, retryCount, callCount/5)
		assert.LessOrEqual(t, strings.Count(output.String(), "\n"), 2*callCount+retryCount)
		assert.Equal(t, callCount, strings.Count(output.String(), "level=WARN"))
	})
}

func TestLogger_OriginEjectedAndRestored_LogsEachOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var output bytes.Buffer
		recoveryTime := time.Now().Add(time.Minute)
		transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Host == "api.test" && time.Now().Before(recoveryTime) {
				return nil, io.EOF
			}
			return testutil.RespondWithStatus(200)(req)
		}), retryhttp.Failover("http://api.test", "http://backup.test"), testutil.LogTo(&output, slog.LevelInfo))
		for range 300 {
			require.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
			time.Sleep(time.Second)
		}
		assert.Equal(t, 1, strings.Count(output.String(), `level=WARN msg="retryhttp: eject" method=GET host=api.test`))
		assert.Equal(t, 1, strings.Count(output.String(), `level=INFO msg="retryhttp: restore" method=GET host=api.test`))
	})
}
