package classify

import (
	"compress/flate"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"reflect"
)

// HasError reports whether err is, or wraps, an error of type E.
func HasError[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// IsTimeout reports whether err is a timeout of any kind.
func IsTimeout(err error) bool {
	timeout, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return ok && timeout.Timeout() || errors.Is(err, context.DeadlineExceeded)
}

// IsTemporary returns the result of err's Temporary method, or false if it has none.
func IsTemporary(err error) bool {
	temporary, ok := errors.AsType[interface {
		error
		Temporary() bool
	}](err)
	return ok && temporary.Temporary()
}

// IsBadCertificate reports whether a server's certificate failed verification.
func IsBadCertificate(err error) bool {
	return HasError[*tls.CertificateVerificationError](err) || HasError[x509.UnknownAuthorityError](err) ||
		HasError[x509.HostnameError](err) || HasError[x509.CertificateInvalidError](err)
}

// IsBadOrigin reports whether the server cannot be used as it is configured: its name
// is unknown, its certificate is bad, or it uses another protocol. A retry
// can succeed only at another origin.
func IsBadOrigin(err error) bool {
	if HasError[*addressError](err) {
		return false
	}
	if code, ok := getStreamErrorCode(err); ok {
		return code == h2HTTP11Required
	}
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsNotFound || IsBadCertificate(err) || errors.Is(err, http.ErrSchemeMismatch) || hasProtocolMismatchText(err)
}

// IsBadRequest reports whether the request would fail in the same way at any
// server: the base cannot send it or cannot accept its response, or a proxy forbids it.
func IsBadRequest(err error) bool {
	return HasError[*net.AddrError](err) || IsCorruptGzip(err) || hasBadRequestText(err) || hasProxyRejectionText(err)
}

// IsCorruptGzip reports whether a compressed body is corrupt. Bytes
// that were already decoded from it may be wrong.
func IsCorruptGzip(err error) bool {
	return errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) || HasError[flate.CorruptInputError](err)
}

// IsConnectionLoss reports whether err is the loss of a connection or of a
// stream, as opposed to an error about the bytes that were received.
func IsConnectionLoss(err error) bool {
	if IsPermanent(err) {
		return false
	}
	_, isStreamReset := getStreamErrorCode(err)
	// Every connection error of quic-go wraps net.ErrClosed.
	return isStreamReset || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) ||
		HasError[*net.OpError](err) || HasError[TimeoutError](err) || hasConnectionLossText(err)
}

// IsUnprocessed reports whether the server guaranteed that it did not process the
// request: with REFUSED_STREAM or GOAWAY in HTTP/2 (RFC 9113, section 8.7), or with
// H3_REQUEST_REJECTED in HTTP/3 (RFC 9114, section 4.1.1).
func IsUnprocessed(err error) bool {
	code, ok := getStreamErrorCode(getRootCause(err))
	return ok && code == h2RefusedStream || hasUnprocessedText(err)
}

// IsConnectFailure reports whether err came from looking up or dialing a server or a proxy.
func IsConnectFailure(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect") || HasError[*net.DNSError](err)
}

// FindResponse returns the response that err holds, or nil. The errors of SDKs, and
// oauth2.RetrieveError, share no interface for this, only a field named Response.
func FindResponse(err error) *http.Response {
	switch wrapper := err.(type) { //nolint:errorlint // This is the walk that errors.As would make.
	case nil:
		return nil
	case interface{ Unwrap() []error }:
		for _, inner := range wrapper.Unwrap() {
			if resp := FindResponse(inner); resp != nil {
				return resp
			}
		}
	}
	if value := reflect.Indirect(reflect.ValueOf(err)); value.Kind() == reflect.Struct {
		if field, ok := value.Type().FieldByName("Response"); ok && len(field.Index) == 1 {
			if resp, _ := reflect.TypeAssert[*http.Response](value.Field(field.Index[0])); resp != nil {
				return resp
			}
		}
	}
	return FindResponse(errors.Unwrap(err))
}

// A TimeoutError is the error of one of the library's own timeouts. It behaves as
// the timeouts of net/http do.
type TimeoutError string

func (e TimeoutError) Error() string { return string(e) }

// Timeout is always true.
func (TimeoutError) Timeout() bool { return true }

// Temporary is always true.
func (TimeoutError) Temporary() bool { return true }

// Is matches context.DeadlineExceeded.
func (TimeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// HTTP/2 error codes, from RFC 9113, section 7.
const (
	h2RefusedStream  = 0x7
	h2HTTP11Required = 0xd
)

// h2StreamError mirrors the unexported stream error of net/http, which
// errors.As converts to any struct with these fields in this order.
type h2StreamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (h2StreamError) Error() string { return "HTTP/2 stream error" }

func getStreamErrorCode(err error) (uint32, bool) {
	stream, ok := errors.AsType[h2StreamError](err)
	return stream.Code, ok
}
