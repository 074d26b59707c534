package speed_test

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
)

const shortResponseSize = 64

// origin serves a row's requests, in process or over HTTP. Each caller has a
// callerState of its own, named by the path, so that callers share no memory here.
type origin struct {
	row          *row
	header       http.Header
	callerStates []*callerState
	truncates    bool
}

type callerState struct {
	attempts atomic.Int64
	buf      [32 << 10]byte
	// There are two because a library may hold a failure during its retry.
	responses [2]struct {
		resp     http.Response
		body     stream
		text     bytes.Reader
		textBody io.ReadCloser
	}
}

func newOrigin(r *row, callers int) *origin {
	o := &origin{row: r, header: http.Header{ // as an API typically sends
		"Content-Type": {"application/octet-stream"}, "Cache-Control": {"no-cache"}, "Date": {"Mon, 04 Jan 2027 10:00:00 GMT"},
		"Server": {"nginx"}, "Vary": {"Accept"}, "X-Request-Id": {"5f2b1c"},
	}}
	if r.features.has(resuming) {
		o.header.Set("ETag", `"v1"`)
		o.header.Set("Accept-Ranges", "bytes")
	}
	for range callers {
		o.callerStates = append(o.callerStates, new(callerState))
	}
	return o
}

// receiveRequest consumes the request's body as net/http does, and picks the status.
func (o *origin) receiveRequest(req *http.Request) (d *callerState, attempt int64, status int) {
	index, _ := strconv.Atoi(req.URL.Path[1:])
	d = o.callerStates[index]
	attempt = d.attempts.Add(1)
	var size int64
	var err error
	if req.Body != nil {
		size, err = consumeBody(req.Body, d.buf[:])
	}
	switch {
	case err != nil || size != o.row.upload:
		return d, attempt, 400
	case o.row.features.has(retrying) && attempt%2 == 1:
		return d, attempt, 503
	default:
		return d, attempt, 200
	}
}

func (o *origin) RoundTrip(req *http.Request) (*http.Response, error) {
	d, attempt, status := o.receiveRequest(req)
	response := &d.responses[attempt%2]
	response.body = stream{remaining: o.row.getResponseSize()}
	response.resp = http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Header: o.header,
		ContentLength: o.row.getResponseSize(), Body: &response.body, Request: req,
	}
	if o.truncates && attempt%2 == 1 {
		response.body = stream{remaining: o.row.getResponseSize() / 2, end: io.ErrUnexpectedEOF}
	}
	if o.row.features.has(inMemoryResponse) {
		if response.text.Reset(block[:shortResponseSize]); response.textBody == nil {
			response.textBody = io.NopCloser(&response.text)
		}
		response.resp.Body = response.textBody
	}
	return &response.resp, nil
}

func (o *origin) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	_, attempt, status := o.receiveRequest(req)
	for name, values := range o.header {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Length", strconv.FormatInt(o.row.getResponseSize(), 10))
	w.WriteHeader(status)
	remaining := o.row.getResponseSize()
	if o.truncates && attempt%2 == 1 {
		remaining /= 2 // net/http closes the connection of a response that is too short
	}
	for ; remaining > 0; remaining -= int64(len(block)) {
		if _, err := w.Write(block[:min(remaining, int64(len(block)))]); err != nil {
			return
		}
	}
}

// consumeBody uses only Read and Close: net/http never calls a body's WriteTo.
func consumeBody(body io.ReadCloser, buf []byte) (size int64, err error) {
	defer body.Close()
	for err == nil {
		var n int
		n, err = body.Read(buf)
		size += int64(n)
	}
	if err == io.EOF {
		return size, nil
	}
	return size, err
}
