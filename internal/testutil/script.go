package testutil

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// A RoundTripFunc is a function that implements [http.RoundTripper].
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// RespondWithBody returns a step whose responses all read from body. Header is as for [NewHeader].
func RespondWithBody(status int, body io.Reader, header ...string) RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		closer, ok := body.(io.ReadCloser)
		if !ok {
			closer = io.NopCloser(body)
		}
		return &http.Response{StatusCode: status, Header: NewHeader(header...), Body: closer, ContentLength: -1, Request: req}, nil
	}
}

// RespondWithText returns a step whose responses each have text as their body.
func RespondWithText(status int, text string, header ...string) RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		return RespondWithBody(status, strings.NewReader(text), header...)(req)
	}
}

// RespondWithStatus is [RespondWithText] with the text "body".
func RespondWithStatus(status int, header ...string) RoundTripFunc {
	return RespondWithText(status, "body", header...)
}

// FailWith returns a step that fails with err.
func FailWith(err error) RoundTripFunc {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

// DelayStep runs step after d. It fails if the request's context ends first.
func DelayStep(d time.Duration, step RoundTripFunc) RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(d):
			return step(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

// A Script is a base transport that runs one step for each request, in order, and repeats the last.
type Script struct {
	Steps     []RoundTripFunc
	StartTime time.Time

	mu        sync.Mutex
	Requests  []*http.Request
	SendTimes []time.Duration // since StartTime
}

// NewScript returns a Script whose StartTime is now.
func NewScript(steps ...RoundTripFunc) *Script { return &Script{Steps: steps, StartTime: time.Now()} }

// RoundTrip records req and runs the next step.
func (s *Script) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	step := s.Steps[min(len(s.Requests), len(s.Steps)-1)]
	s.Requests = append(s.Requests, req)
	s.SendTimes = append(s.SendTimes, time.Since(s.StartTime))
	s.mu.Unlock()
	return step(req)
}

// CountSends returns the number of requests so far.
func (s *Script) CountSends() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.Requests)
}

// ReplaceDefaultTransport sets http.DefaultTransport until the test ends. The test must not be parallel.
func ReplaceDefaultTransport(t *testing.T, replacement http.RoundTripper) {
	original := http.DefaultTransport
	http.DefaultTransport = replacement
	t.Cleanup(func() { http.DefaultTransport = original })
}

// EchoRequestBody returns a step that responds with the request's body.
func EchoRequestBody(status int) RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		return RespondWithText(status, string(body))(req)
	}
}

// An IdleCloser is a base transport that counts the calls of CloseIdleConnections.
type IdleCloser struct {
	http.RoundTripper
	CloseCount int
}

// CloseIdleConnections only increments CloseCount.
func (c *IdleCloser) CloseIdleConnections() { c.CloseCount++ }

// A ResponseError holds its response, as oauth2.RetrieveError and the errors of many SDKs do.
type ResponseError struct{ Response *http.Response }

func (*ResponseError) Error() string { return "unexpected status" }
