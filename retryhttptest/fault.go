package retryhttptest

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"
)

// A Fault is what [InjectFaults] does to one request. The zero Fault passes the request through.
type Fault struct {
	dialErr   error // if set, the request fails with it before its body is read
	roundTrip func(base http.RoundTripper, req *http.Request) (*http.Response, error)
}

func (f Fault) sendRequest(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	if f.roundTrip == nil {
		return base.RoundTrip(req)
	}
	return f.roundTrip(base, req)
}

// RefuseConnection fails a request with a dial error that wraps [syscall.ECONNREFUSED]. The
// server is not reached and the body is not read, so even a write is retried.
func RefuseConnection() Fault {
	return Fault{dialErr: &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}}
}

// ReturnStatus responds with the status code, no headers and an empty body. The server is not reached.
func ReturnStatus(code int) Fault {
	return Fault{roundTrip: func(_ http.RoundTripper, req *http.Request) (*http.Response, error) {
		return &http.Response{
			Status:     fmt.Sprintf("%d %s", code, http.StatusText(code)),
			StatusCode: code,
			Proto:      "HTTP/1.1",
			ProtoMajor: 1,
			ProtoMinor: 1,
			Header:     http.Header{},
			Body:       http.NoBody,
			Request:    req,
		}, nil
	}}
}

// DropResponse lets the server apply a request, discards the response, and fails with a read
// error that wraps [syscall.ECONNRESET]. A write with no idempotency key is then not retried.
func DropResponse() Fault {
	return modifyResponse(func(context.Context, *http.Response) error {
		return &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	})
}

// CutBody delivers the server's response, but fails its body with [io.ErrUnexpectedEOF] after
// n bytes. A body that is shorter than n is not affected. Less than zero means zero.
func CutBody(n int64) Fault {
	return modifyResponse(func(_ context.Context, resp *http.Response) error {
		resp.Body = &truncatedBody{ReadCloser: resp.Body, remainingBytes: max(n, 0)}
		return nil
	})
}

// DelayResponse lets the server apply a request, and then withholds the response for d. If the
// request's context ends first, the request fails. [SkipWaits] does not shorten the delay.
func DelayResponse(d time.Duration) Fault {
	return modifyResponse(func(ctx context.Context, _ *http.Response) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

// modifyResponse returns a fault that calls modify with the base's response. If modify
// returns an error, the response is closed and the request fails with that error.
func modifyResponse(modify func(context.Context, *http.Response) error) Fault {
	return Fault{roundTrip: func(base http.RoundTripper, req *http.Request) (*http.Response, error) {
		resp, err := base.RoundTrip(req)
		if err != nil || resp == nil {
			return nil, err
		}
		modified := *resp // a mock may return the same value again
		if modified.Body == nil {
			modified.Body = http.NoBody
		}
		err = modify(req.Context(), &modified)
		if err != nil {
			_ = modified.Body.Close()
			return nil, err
		}
		return &modified, nil
	}}
}

// A truncatedBody fails once remainingBytes have been read.
type truncatedBody struct {
	io.ReadCloser
	remainingBytes int64
}

func (b *truncatedBody) Read(p []byte) (int, error) {
	if b.remainingBytes == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := b.ReadCloser.Read(p[:min(int64(len(p)), b.remainingBytes)])
	b.remainingBytes -= int64(n)
	if b.remainingBytes == 0 {
		return n, nil // the next Read fails, even if the body ended here
	}
	return n, err
}
