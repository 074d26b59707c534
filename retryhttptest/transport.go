package retryhttptest

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
)

// A FaultTransport is the [http.RoundTripper] that [InjectFaults] returns. It is safe for
// concurrent use. Concurrent requests get their faults in the order in which they arrive.
type FaultTransport struct {
	base           http.RoundTripper // nil means http.DefaultTransport
	initialDefault http.RoundTripper // http.DefaultTransport when InjectFaults was called
	faults         []Fault

	mu       sync.Mutex
	requests []RecordedRequest
}

// A RecordedRequest is a copy of a request that a [FaultTransport] was sent.
type RecordedRequest struct {
	Method string
	URL    string
	Header http.Header
	// Body is nil if the request had none, or if [RefuseConnection] left it unread.
	Body []byte
}

// InjectFaults returns a transport that applies one fault to each request, in order, and then
// passes requests to base. A nil base means [http.DefaultTransport] at the time of the request,
// so httpmock works. Put the result below the retrying transport:
//
//	faults := retryhttptest.InjectFaults(nil, retryhttptest.DropResponse())
//	client := &http.Client{Transport: retryhttp.New(faults)}
//
// A request's body is read into memory and closed before the request is passed on, so the
// transport does not suit a full-duplex stream.
func InjectFaults(base http.RoundTripper, faults ...Fault) *FaultTransport {
	return &FaultTransport{base: base, initialDefault: http.DefaultTransport, faults: slices.Clone(faults)}
}

// ListRequests returns the requests so far, oldest first, including those that a fault kept from base.
func (t *FaultTransport) ListRequests() []RecordedRequest {
	t.mu.Lock()
	defer t.mu.Unlock()
	requests := slices.Clone(t.requests)
	for i := range requests {
		requests[i].Header = requests[i].Header.Clone()
		requests[i].Body = bytes.Clone(requests[i].Body)
	}
	return requests
}

// reentryKey marks the context of a request that a FaultTransport has passed to http.DefaultTransport.
type reentryKey struct{ transport *FaultTransport }

// RoundTrip records req and applies the next fault to it. It always closes the request's body.
func (t *FaultTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Context().Value(reentryKey{t}) != nil {
		// http.DefaultTransport has been replaced by a transport that contains t.
		return t.initialDefault.RoundTrip(req)
	}
	if req.Context().Err() != nil {
		closeBody(req)
		return nil, context.Cause(req.Context())
	}
	index := t.recordRequest(req)
	var fault Fault
	if index < len(t.faults) {
		fault = t.faults[index]
	}
	if fault.dialErr != nil {
		closeBody(req)
		return nil, fault.dialErr
	}
	outgoing, err := t.bufferRequest(index, req)
	if err != nil {
		return nil, err
	}
	resp, err := fault.sendRequest(cmp.Or(t.base, http.DefaultTransport), outgoing)
	if resp != nil && resp.Request == outgoing {
		resp.Request = req
	}
	return resp, err
}

// CloseIdleConnections closes the idle connections of a base that is not nil, if it can.
func (t *FaultTransport) CloseIdleConnections() {
	if closer, ok := t.base.(interface{ CloseIdleConnections() }); ok {
		closer.CloseIdleConnections()
	}
}

// recordRequest records all of req but its body, and returns its index.
func (t *FaultTransport) recordRequest(req *http.Request) int {
	recorded := RecordedRequest{Method: cmp.Or(req.Method, http.MethodGet), Header: req.Header.Clone()}
	if req.URL != nil {
		recorded.URL = req.URL.String()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests = append(t.requests, recorded)
	return len(t.requests) - 1
}

// bufferRequest records the body of req at index, and returns a copy of req that reads it from memory.
func (t *FaultTransport) bufferRequest(index int, req *http.Request) (*http.Request, error) {
	ctx := req.Context()
	if t.base == nil {
		ctx = context.WithValue(ctx, reentryKey{t}, true)
	}
	outgoing := req.WithContext(ctx)
	if req.Body == nil || req.Body == http.NoBody {
		return outgoing, nil
	}
	body, err := readAndCloseBody(req)
	outgoing.Body = io.NopCloser(bytes.NewReader(body))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests[index].Body = body
	return outgoing, err
}

// readAndCloseBody closes the body early if the request's context ends, to interrupt a blocked Read.
func readAndCloseBody(req *http.Request) ([]byte, error) {
	stopInterrupt := context.AfterFunc(req.Context(), func() { closeBody(req) })
	body, err := io.ReadAll(req.Body)
	wasInterrupted := !stopInterrupt()
	if wasInterrupted {
		return body, context.Cause(req.Context())
	}
	closeBody(req)
	return body, err
}

func closeBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
}
