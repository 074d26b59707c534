package attempt

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func neverOverridesTimeout(error) bool { return false }

func prepareAttempt(t *testing.T, method string, body io.Reader, settings Settings) *Attempt {
	req, err := http.NewRequestWithContext(t.Context(), method, "http://api.test", body)
	require.NoError(t, err)
	attempt := new(Attempt)
	attempt.Prepare(t.Context(), req, settings, nil)
	return attempt
}

func respondWith(statusCode int, body io.ReadCloser) roundTripFunc {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: statusCode, Body: body, ContentLength: -1}, nil
	}
}

func TestRoundTrip_IncompleteResult_IsRepaired(t *testing.T) {
	t.Parallel()
	req := new(http.Request)
	resp, err := RoundTrip(respondWith(200, nil), req)
	require.NoError(t, err)
	assert.Equal(t, http.NoBody, resp.Body)
	assert.Same(t, req, resp.Request)

	_, err = RoundTrip(roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, nil }), req)
	assert.Equal(t, ErrNoResponse, err)

	body, writer := io.Pipe()
	resp, err = RoundTrip(roundTripFunc(func(*http.Request) (*http.Response, error) { return &http.Response{Body: body}, io.EOF }), req)
	assert.Nil(t, resp)
	assert.Equal(t, io.EOF, err)
	_, err = writer.Write(nil)
	assert.ErrorIs(t, err, io.ErrClosedPipe, "a response that comes with an error is closed")
}

func TestSend_Timeout(t *testing.T) {
	t.Parallel()
	overridingErr := errors.New("permanent")
	for name, test := range map[string]struct {
		delay         time.Duration
		err, expected error
	}{
		"a response in time":      {delay: time.Millisecond},
		"an error in time":        {time.Millisecond, io.EOF, io.EOF},
		"a late response":         {time.Minute, nil, ErrTimeout},
		"a late error":            {time.Minute, io.EOF, ErrTimeout},
		"a late overriding error": {time.Minute, overridingErr, overridingErr},
	} {
		synctest.Test(t, func(t *testing.T) {
			attempt := prepareAttempt(t, "GET", nil, Settings{Timeout: time.Second})
			_, err := attempt.Send(roundTripFunc(func(*http.Request) (*http.Response, error) {
				time.Sleep(test.delay)
				return new(http.Response), test.err
			}), func(err error) bool { return err == overridingErr })
			assert.Equal(t, test.expected, err, name)
		})
	}
}

func TestSend_Cancelable_ContextLivesAsLongAsItIsNeeded(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		upload     io.Reader
		statusCode int
		body       io.ReadCloser
		// expected is whether the context is live after Send, after io.EOF and after Close.
		expected []bool
	}{
		"no response body": {nil, 204, http.NoBody, []bool{false, false, false}},
		"an upgrade":       {nil, 101, io.NopCloser(strings.NewReader("x")), []bool{false, false, false}},
		"a download":       {nil, 200, io.NopCloser(strings.NewReader("x")), []bool{true, false, false}},
		"an upload":        {strings.NewReader("x"), 200, http.NoBody, []bool{true, true, false}},
	} {
		attempt := prepareAttempt(t, "PUT", test.upload, Settings{Cancelable: true})
		ctx := attempt.Request.Context()
		resp, err := attempt.Send(respondWith(test.statusCode, test.body), neverOverridesTimeout)
		require.NoError(t, err)
		isLive := []bool{ctx.Err() == nil}
		_, _ = io.ReadAll(resp.Body)
		isLive = append(isLive, ctx.Err() == nil)
		_ = resp.Body.Close()
		assert.Equal(t, test.expected, append(isLive, ctx.Err() == nil), name)
	}
}

func TestSend_Buffer_ReportsOnlyABrokenSuccessWithinTheLimit(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		statusCode int
		limit      int64
		expected   error
	}{
		"within the limit": {200, 100, io.ErrUnexpectedEOF},
		"over the limit":   {200, 2, nil},
		"a failure":        {500, 100, nil},
	} {
		body := io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF)))
		_, err := prepareAttempt(t, "GET", nil, Settings{Buffer: test.limit}).Send(respondWith(test.statusCode, body), neverOverridesTimeout)
		assert.Equal(t, test.expected, err, name)
	}
}
