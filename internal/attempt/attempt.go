// Package attempt owns one call of the base transport. It applies the attempt's
// timeouts, as watchdog timers that cancel its context, and uses [httptrace] to
// collect evidence of whether the request was sent.
package attempt

import (
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/readahead"
)

const (
	// ErrTimeout is the error of an attempt that exceeded Settings.Timeout.
	ErrTimeout classify.TimeoutError = "retryhttp: attempt timeout: no response in time"
	// ErrStalled is the error of a Read of the response that exceeded Settings.Stall.
	ErrStalled classify.TimeoutError = "retryhttp: stall timeout: the response body delivered nothing in time"

	errUploadStalled classify.TimeoutError = "retryhttp: stall timeout: the server stopped reading the request body"
)

// ErrNoResponse is the error of a base that returned nil, nil.
var ErrNoResponse = errors.New("retryhttp: the base transport returned neither a response nor an error")

// Settings configure one attempt. The zero value only sends the request.
type Settings struct {
	// Timeout limits the time from the last progress of the upload until the response
	// headers have arrived and any buffering is done.
	Timeout time.Duration
	// Stall limits the time that the base takes to send each part of the upload, and
	// the time of each Read of the response.
	Stall time.Duration
	// Buffer is the size up to which a successful response is read inside the attempt.
	Buffer int64
	// Write prevents net/http from resending a request that may have been applied.
	// It implies Trace.
	Write bool
	// Trace collects the evidence for GetConn, WasResent and WasNeverSent.
	Trace bool
	// Cancelable allows Cancel. Timeout, Stall and Buffer imply it.
	Cancelable bool
}

// An Attempt is one send of a copy of the caller's request. Call Prepare, then Send.
// It must not be copied after Prepare.
type Attempt struct {
	// Request is the copy. It may be changed between Prepare and Send.
	Request http.Request

	settings Settings
	cancel   context.CancelCauseFunc // nil unless the attempt is cancelable
	trace    trace
}

// Prepare copies req, with a context derived from ctx.
//
// takeEvicted may be nil. If it reports true for a connection, that connection is
// closed unused and net/http picks another. It is only for an HTTP/1 request that
// net/http can resend.
func (a *Attempt) Prepare(ctx context.Context, req *http.Request, settings Settings, takeEvicted func(net.Conn) bool) {
	a.settings = settings
	a.trace.takeEvicted = takeEvicted
	detectsResend := settings.Write && !httpmsg.HasBody(req) && looksIdempotent(req)
	if settings.Cancelable || settings.Timeout > 0 || settings.Stall > 0 || settings.Buffer > 0 || detectsResend {
		ctx, a.cancel = context.WithCancelCause(ctx)
	}
	if detectsResend {
		a.trace.resendDetector = &resendDetector{cancel: a.cancel}
	}
	if settings.Write || settings.Trace || takeEvicted != nil {
		ctx = a.trace.attachHooks(ctx)
	}
	a.Request = *req.WithContext(ctx)
}

// Cancelable reports whether Cancel may be called.
func (a *Attempt) Cancelable() bool { return a.cancel != nil }

// Cancel ends the attempt, and any Read of its response.
func (a *Attempt) Cancel() { a.cancel(nil) }

// Send calls base. The context of a cancelable attempt lives until the response body
// is closed or has ended. After Settings.Timeout the result is ErrTimeout, unless the
// base returns an error for which overridesTimeout reports true.
func (a *Attempt) Send(base http.RoundTripper, overridesTimeout func(error) bool) (*http.Response, error) {
	if a.settings.Write && looksIdempotent(&a.Request) {
		a.Request.GetBody = nil // see resend.go
	}
	a.trace.resendsOnlyUnprocessed = isStandardTransport(base) && !looksIdempotent(&a.Request)
	if a.cancel == nil {
		return RoundTrip(base, &a.Request)
	}

	timeoutWatchdog := a.newWatchdog(a.settings.Timeout, ErrTimeout)
	defer timeoutWatchdog.stop()
	timeoutWatchdog.restart()
	resp, err := a.roundTripCancelable(base, timeoutWatchdog)
	if err == nil {
		resp, err = a.bufferResponse(resp)
	}
	err = a.replaceWithCause(err)

	timeoutWatchdog.stop()
	if !timeoutWatchdog.hasExpired() || err != nil && overridesTimeout(err) {
		return resp, err
	}
	httpmsg.DiscardResponse(resp)
	return nil, ErrTimeout
}

// roundTripCancelable calls base, and ties the attempt's context to the response body.
func (a *Attempt) roundTripCancelable(base http.RoundTripper, timeoutWatchdog *watchdog) (resp *http.Response, err error) {
	// These are deferred so that they also run if base panics.
	defer func() { a.cancelAfterResponse(resp) }()
	defer a.trace.resendDetector.disable()
	// Once it has responded, the server may stop reading the upload.
	stallWatchdog := a.newWatchdog(a.settings.Stall, errUploadStalled)
	defer stallWatchdog.stop()

	monitorUpload(&a.Request, timeoutWatchdog, stallWatchdog)
	return RoundTrip(base, &a.Request)
}

// cancelAfterResponse releases the attempt's context when resp, which may be nil, no
// longer needs it.
func (a *Attempt) cancelAfterResponse(resp *http.Response) {
	isUploading := httpmsg.HasBody(&a.Request)
	// An upgraded connection outlives its context.
	if resp == nil || httpmsg.IsUpgraded(resp) || resp.Body == http.NoBody && !isUploading {
		a.Cancel()
		return
	}
	// Canceling after the source is closed lets net/http reuse the connection.
	cancel := a.Cancel
	body := &httpmsg.Body{Source: resp.Body, Hooks: httpmsg.BodyHooks{OnClose: cancel, Interrupt: cancel}}
	// An upload may continue after the response has ended, and bufferResponse treats
	// a canceled context as a failure.
	if !isUploading && a.settings.Buffer <= 0 {
		body.Hooks.OnDone = cancel
	}
	if a.settings.Stall > 0 {
		body.Source = &downloadMonitor{ReadCloser: resp.Body, stallWatchdog: newWatchdog(a.settings.Stall, func() {
			a.cancel(ErrStalled)
			httpmsg.Close(body)
		})}
	}
	resp.Body = body
}

// bufferResponse applies Settings.Buffer. It closes resp if it returns an error.
func (a *Attempt) bufferResponse(resp *http.Response) (*http.Response, error) {
	if a.settings.Buffer <= 0 || resp.StatusCode >= 400 || httpmsg.IsUpgraded(resp) {
		return resp, nil
	}
	limit := int(min(a.settings.Buffer, math.MaxInt-1))
	if err := readahead.Buffer(clock.NewCaller(&a.Request), resp, limit); err != nil {
		httpmsg.DiscardResponse(resp)
		return nil, err
	}
	return resp, nil
}

// replaceWithCause returns the reason for which the attempt canceled itself, if it did
// and err is not nil. Over HTTP/2 the base reports only context.Canceled.
func (a *Attempt) replaceWithCause(err error) error {
	if err == nil {
		return nil
	}
	switch cause := context.Cause(a.Request.Context()); cause {
	case ErrStalled, errUploadStalled, errResendBlocked:
		return cause
	default:
		return err
	}
}

// newWatchdog returns a watchdog that cancels the attempt with cause, or nil if
// timeout is not positive.
func (a *Attempt) newWatchdog(timeout time.Duration, cause error) *watchdog {
	if timeout <= 0 {
		return nil
	}
	return newWatchdog(timeout, func() { a.cancel(cause) })
}

// RoundTrip calls base, and repairs the violations of the RoundTripper contract that
// are common in mocks. It returns an error, or a response with a Body and a Request.
func RoundTrip(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	switch {
	case err != nil:
		httpmsg.DiscardResponse(resp)
		return nil, err
	case resp == nil:
		return nil, ErrNoResponse
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	if resp.Request == nil {
		resp.Request = req
	}
	return resp, nil
}
