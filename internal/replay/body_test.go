package replay

import (
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// A readOnceBody hides every method of its reader but Read, and counts calls of Close.
type readOnceBody struct {
	io.Reader
	closeErr   error
	closeCount atomic.Int64
}

func (b *readOnceBody) Close() error {
	b.closeCount.Add(1)
	if closer, ok := b.Reader.(io.Closer); ok {
		_ = closer.Close()
	}
	return b.closeErr
}

func newReadOnceBody(content string) *readOnceBody {
	return &readOnceBody{Reader: strings.NewReader(content)}
}

func newGetBody(content string) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return newReadOnceBody(content), nil }
}

func generateContent(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

// A testCall drives a Body as the retry loop does.
type testCall struct {
	Body
	original *http.Request
}

func beginCall(t *testing.T, req *http.Request, limits Limits) *testCall {
	call := &testCall{original: req.WithContext(t.Context())}
	call.Begin(call.original, limits)
	t.Cleanup(func() { call.End(nil) })
	return call
}

func (c *testCall) startAttempt() *http.Request {
	req := *c.original
	c.Attach(&req)
	return &req
}

// sendBytes makes an attempt that reads up to n bytes and closes the body.
func (c *testCall) sendBytes(n int) (string, error) {
	body := c.startAttempt().Body
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, int64(n)))
	return string(content), err
}

func (c *testCall) prepareRetry() error {
	if !c.IsReplayable() {
		return ErrNotReplayable
	}
	if err := c.Reserve(true); err != nil {
		return err
	}
	return c.Prepare(c.original.Context())
}

// requestKinds has a request for each kind of source.
var requestKinds = map[string]func(content string) *http.Request{
	"memory": func(content string) *http.Request {
		return &http.Request{Body: io.NopCloser(strings.NewReader(content)), GetBody: newGetBody(content)}
	},
	"GetBody": func(content string) *http.Request {
		return &http.Request{Body: newReadOnceBody(content), GetBody: newGetBody(content)}
	},
	"file": func(content string) *http.Request {
		return &http.Request{Body: io.NopCloser(io.NewSectionReader(strings.NewReader(content), 0, int64(len(content))))}
	},
	"recording": func(content string) *http.Request {
		return &http.Request{Body: io.NopCloser(iotest.HalfReader(strings.NewReader(content)))}
	},
}

func TestBody_AttemptsReadRandomPrefixes_AllGetTheSameBytes(t *testing.T) {
	data := generateContent(3 << 20)
	directory := t.TempDir()
	for kind, newRequest := range requestKinds {
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			content := data[:random.IntN(len(data)>>random.IntN(8))]
			req := newRequest(content)
			req.ContentLength = int64(len(content) * random.IntN(2))
			call := beginCall(t, req, Limits{Bytes: 4 << 20, Capped: seed%2 == 0, Spill: seed%2 == 1, Dir: directory})
			for _, size := range []int{random.IntN(len(content) + 1), random.IntN(len(content) + 1), len(content) + 1, len(content) + 1} {
				sent, err := call.sendBytes(size)
				require.NoError(t, err)
				require.True(t, sent == content[:min(size, len(content))], "%s, seed %d", kind, seed)
				require.NoError(t, call.prepareRetry(), "%s, seed %d", kind, seed)
			}
			call.End(nil)
		}
	}
	assert.Zero(t, processMemoryUse.Load())
}

func TestBody_RetryIsPrepared_EarlierAttemptCannotRead(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"GetBody", "file", "recording"} {
		call := beginCall(t, requestKinds[kind]("hello"), Limits{Bytes: 5})
		first := call.startAttempt()
		require.NoError(t, call.prepareRetry())
		_, err := first.Body.Read(make([]byte, 5))
		assert.ErrorIs(t, err, errAttemptEnded, kind)
	}
}

func TestBody_CallersReaderFails_IsNotReplayable(t *testing.T) {
	t.Parallel()
	readErr := errors.New("disk failed")
	for _, getBody := range []func() (io.ReadCloser, error){nil, newGetBody("hello")} {
		call := beginCall(t, &http.Request{Body: io.NopCloser(iotest.ErrReader(readErr)), GetBody: getBody}, Limits{Bytes: 5})
		_, err := call.sendBytes(5)
		assert.Equal(t, readErr, err)
		assert.Equal(t, readErr, call.GetReadError())
		assert.False(t, call.IsReplayable())
	}
}

func TestBody_End_ClosesTheCallersBodyWhenTheUploadHasEnded(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		protoMajor int // 0 for no response
		// expected is the count of closes after End, and after the response is closed.
		expected [2]int64
	}{
		"no response": {0, [2]int64{1, 1}},
		"HTTP/1":      {1, [2]int64{0, 1}},
		"HTTP/2":      {2, [2]int64{0, 0}},
	} {
		for _, getBody := range []func() (io.ReadCloser, error){nil, newGetBody("hello")} {
			body := newReadOnceBody("hello")
			call := beginCall(t, &http.Request{Body: body, GetBody: getBody}, Limits{Bytes: 5})
			attempt := call.startAttempt()
			resp := &http.Response{ProtoMajor: test.protoMajor, Body: http.NoBody}
			if test.protoMajor == 0 {
				call.End(nil)
			} else {
				call.End(resp)
			}
			assert.Equal(t, test.expected[0], body.closeCount.Load(), name)
			_ = resp.Body.Close()
			assert.Equal(t, test.expected[1], body.closeCount.Load(), name)
			_ = attempt.Body.Close()
			assert.EqualValues(t, 1, body.closeCount.Load(), name)
		}
	}
}

func TestBody_PrepareConcurrentReads(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		kind     string
		size     int
		expected bool
	}{
		"in memory":          {"memory", maxCopySize + 1, true},
		"GetBody":            {"GetBody", maxCopySize, true},
		"GetBody, too large": {"GetBody", maxCopySize + 1, false},
		"no GetBody":         {"recording", 5, false},
	} {
		content := generateContent(test.size)
		call := beginCall(t, requestKinds[test.kind](content), Limits{})
		require.Equal(t, test.expected, call.PrepareConcurrentReads(clock.NewCaller(call.original)), name)
		attempts := []*http.Request{call.startAttempt()}
		if test.expected {
			call.OpenConcurrentReader()
			attempts = append(attempts, call.startAttempt())
		}
		for _, attempt := range attempts {
			sent, err := io.ReadAll(attempt.Body)
			require.NoError(t, err)
			assert.True(t, string(sent) == content, name)
		}
	}
}

func TestBody_NewReplayRequest_NeverYieldsAStaleGetBody(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		kind, getBodyContent string
		expected             error
	}{
		"in memory":       {"memory", "plain", nil},
		"verified":        {"GetBody", "coded", nil},
		"known to differ": {"GetBody", "plain", ErrNotReplayable},
	} {
		req := requestKinds[test.kind]("coded")
		req.GetBody = newGetBody(test.getBodyContent)
		first := beginCall(t, req, Limits{})
		_, _ = first.sendBytes(100)
		second := &testCall{original: first.NewReplayRequest(first.original)}
		first.End(nil)

		second.BeginFromGetBody(second.original)
		require.Equal(t, test.expected, second.Prepare(t.Context()), name)
		if test.expected == nil {
			sent, _ := second.sendBytes(100)
			assert.Equal(t, "coded", sent, name)
		}
	}
}
