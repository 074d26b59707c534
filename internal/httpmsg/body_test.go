package httpmsg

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
)

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

type splitBody struct {
	io.Reader
	io.Closer
}

func TestBody_Hooks_RunOnceAndInOrder(t *testing.T) {
	t.Parallel()
	closeErr := errors.New("close failed")
	for name, test := range map[string]struct {
		source   io.Reader
		expected []string
	}{
		"read to the end": {strings.NewReader(""), []string{"OnDone", "Close", "OnClose"}},
		"a read error":    {iotest.ErrReader(io.ErrUnexpectedEOF), []string{"OnDone", "Close", "OnClose"}},
		"closed early":    {strings.NewReader("abc"), []string{"Close", "OnClose", "OnDone"}},
	} {
		var calls []string
		newHook := func(name string) func() { return func() { calls = append(calls, name) } }
		resp := &http.Response{Body: splitBody{test.source, closerFunc(func() error {
			calls = append(calls, "Close")
			return closeErr
		})}}
		WrapResponseBody(resp, BodyHooks{OnDone: newHook("OnDone"), OnClose: newHook("OnClose"), Interrupt: newHook("Interrupt")})
		for range 2 {
			_, _ = resp.Body.Read(make([]byte, 1))
		}
		assert.Equal(t, closeErr, resp.Body.Close(), name)
		assert.NoError(t, resp.Body.Close(), name)
		_, err := resp.Body.Read(make([]byte, 1))
		assert.Equal(t, http.ErrBodyReadAfterClose, err, name)
		assert.Equal(t, test.expected, calls, name)
	}
}

func TestBody_CloseDuringRead_IsBoundedAndNeverGivesEOF(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		interrupts bool
		expected   time.Duration
	}{
		"Interrupt ends the Read": {true, 0},
		"nothing ends the Read":   {false, closeTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			// As in a server's request body, Close waits for the Read.
			reader, writer := io.Pipe()
			readDone := make(chan struct{})
			body := &Body{Source: splitBody{reader, closerFunc(func() error {
				<-readDone
				return nil
			})}}
			if test.interrupts {
				body.Hooks.Interrupt = func() { Close(writer) }
			}
			go func() {
				defer close(readDone)
				_, err := body.Read(make([]byte, 1))
				assert.Equal(t, http.ErrBodyReadAfterClose, err, name)
			}()
			synctest.Wait()
			assert.True(t, body.IsReading())

			startTime := time.Now()
			assert.NoError(t, body.Close())
			assert.Equal(t, test.expected, time.Since(startTime), name)
			Close(writer)
		})
	}
}
