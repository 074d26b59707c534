package resume

import (
	"io"
	"net/http"
	"sync/atomic"

	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/digest"
)

// bodyState says what a resumableBody does if its source breaks.
type bodyState int8

const (
	stateNotResumable bodyState = iota // the error is reported and returned
	stateRecording                     // a download starts; until then, delivered bytes are hashed
	stateComplete                      // Content-Length bytes were delivered, so a lost connection is the end
	stateReported                      // the error is returned; an earlier one was reported
)

// closedMarker is stored in resumableBody.download by a Close that precedes any break.
var closedMarker = new(download)

// resumableBody replaces the body of a response. It passes the original body through
// until that breaks, and then delegates to a download. Close may be called during a Read.
//
// It is the only allocation of a response that does not break, so the state that only a
// broken body needs belongs in download.
type resumableBody struct {
	source   io.ReadCloser // the original body
	response *http.Response
	config   Config

	// Only Read uses these fields.
	state     bodyState
	metadata  contentMetadata // zero if the body was never resumable
	delivered digest.Digest

	// download is nil until the first break or Close, whichever comes first.
	download atomic.Pointer[download]
}

// Read implements io.Reader.
func (b *resumableBody) Read(p []byte) (int, error) {
	if active := b.download.Load(); active != nil && active != closedMarker {
		return active.read(p)
	}
	n, err := b.source.Read(p)
	b.recordRead(p[:n], err)
	if err == nil || err == io.EOF || b.download.Load() == closedMarker {
		return n, err
	}
	switch {
	case b.state == stateReported:
		return n, err
	case b.state == stateComplete && isHarmlessAfterLastByte(err, &b.metadata):
		return n, io.EOF
	case b.state == stateRecording && (b.config.WithoutValidator || b.metadata.hasValidator()):
		return b.startDownload(p, n, err)
	default:
		return n, b.reportFailure(err)
	}
}

// recordRead updates the state with the result of one Read of the source. As in
// net/http, io.EOF is always the end of the body.
func (b *resumableBody) recordRead(data []byte, err error) {
	switch {
	case b.state == stateComplete && len(data) > 0:
		b.state = stateNotResumable // the base transforms the body, and Content-Length is stale
	case b.state != stateRecording:
	case b.delivered.Len()+int64(len(data)) == b.metadata.length:
		// Most small bodies arrive in one Read, and so are never hashed.
		b.state = stateComplete
		b.delivered.Release()
	case err == io.EOF:
		b.state = stateNotResumable
		b.delivered.Release()
	default:
		b.delivered.Write(data)
	}
}

// startDownload hands the body over to a download. The n bytes of p that arrived with
// cause are delivered first.
func (b *resumableBody) startDownload(p []byte, n int, cause error) (int, error) {
	started := newDownload(b, cause)
	wasOpen := b.download.CompareAndSwap(nil, started)
	if !wasOpen {
		return n, cause
	}
	if n > 0 {
		return n, nil
	}
	return started.read(p)
}

// reportFailure notifies a Fetcher of a break that is not resumed, if the Config asks
// for that, and returns the error for the caller.
func (b *resumableBody) reportFailure(cause error) error {
	b.state = stateReported
	b.delivered.Release()
	if !b.config.ReportsFailures {
		return cause
	}
	fetcher := b.config.NewFetcher(b.config.Request, b.config.Origin)
	defer fetcher.End(false)
	return fetcher.Fail(cause, nil)
}

// Close closes the current part, and interrupts any wait for the next one.
func (b *resumableBody) Close() error {
	isFirstEvent := b.download.CompareAndSwap(nil, closedMarker)
	if isFirstEvent {
		return b.source.Close()
	}
	if active := b.download.Load(); active != closedMarker {
		return active.lifecycle.close()
	}
	return nil
}

// isHarmlessAfterLastByte reports whether err, read after the last byte of a body, lost
// nothing. That is so of a lost connection unless trailers were still to come. It is not
// so of any other error, such as a checksum mismatch that the base detected.
func isHarmlessAfterLastByte(err error, metadata *contentMetadata) bool {
	return classify.IsConnectionLoss(err) && !metadata.declaresTrailers
}
