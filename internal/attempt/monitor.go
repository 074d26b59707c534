package attempt

import (
	"io"
	"net/http"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// maxMonitoredRead limits each Read of a monitored body. Progress is seen only between
// Reads: the base sends all of one before the next, and a Read of an HTTP/1 chunk waits
// until its buffer is full. So a larger Read would time out in a slow transfer.
const maxMonitoredRead = 32 << 10

// An uploadMonitor reports each Read of a request body to the attempt's watchdogs.
// Either may be nil.
type uploadMonitor struct {
	io.ReadCloser
	// timeoutWatchdog restarts whenever the upload progresses.
	timeoutWatchdog *watchdog
	// stallWatchdog runs only between Reads, so a slow source does not count.
	stallWatchdog *watchdog
}

// monitorUpload wraps the body of req, and any body that the base gets from GetBody.
func monitorUpload(req *http.Request, timeoutWatchdog, stallWatchdog *watchdog) {
	if !httpmsg.HasBody(req) || timeoutWatchdog == nil && stallWatchdog == nil {
		return
	}
	// A body that takes one Read shows no progress. Left unwrapped, net/http sends it in
	// one write with the headers.
	if stallWatchdog == nil && req.ContentLength > 0 && req.ContentLength <= maxMonitoredRead && httpmsg.IsInMemory(req.Body) {
		return
	}
	req.Body = &uploadMonitor{req.Body, timeoutWatchdog, stallWatchdog}
	getBody := req.GetBody
	if getBody == nil {
		return
	}
	req.GetBody = func() (io.ReadCloser, error) {
		body, err := getBody()
		if err != nil || body == nil || body == http.NoBody {
			return body, err
		}
		return &uploadMonitor{body, timeoutWatchdog, stallWatchdog}, nil
	}
}

func (m *uploadMonitor) Read(p []byte) (int, error) {
	// A new Read shows that the base has sent the bytes of the previous one.
	m.timeoutWatchdog.restart()
	m.stallWatchdog.pause()
	n, err := m.ReadCloser.Read(p[:min(len(p), maxMonitoredRead)])
	m.timeoutWatchdog.restart()
	if err == nil {
		m.stallWatchdog.restart()
	}
	return n, err
}

func (m *uploadMonitor) Close() error {
	m.stallWatchdog.pause()
	return m.ReadCloser.Close()
}

// A downloadMonitor runs a watchdog during each Read of a response body.
type downloadMonitor struct {
	io.ReadCloser
	stallWatchdog *watchdog
}

func (m *downloadMonitor) Read(p []byte) (int, error) {
	m.stallWatchdog.restart()
	n, err := m.ReadCloser.Read(p[:min(len(p), maxMonitoredRead)])
	m.stallWatchdog.pause()
	if err != io.EOF && m.stallWatchdog.hasExpired() {
		return n, ErrStalled
	}
	return n, err
}
