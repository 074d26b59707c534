package retrysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"

	"github.com/retryhttp/retryhttp"
)

// Transient is the rule by which [Tx] retries. Call it from a [retryhttp.RetryIf]
// rule to extend it. It accepts the temporary errors which show that nothing was
// committed, however they are wrapped: a serialization failure, a deadlock, a
// lock timeout, a timeout in PgBouncer's queue, and pgx's failure to connect or
// to send.
//
// Under Tx it also accepts a server that is unavailable at BEGIN, and a lost
// connection or an AttemptTimeout before COMMIT. Under [retryhttp.Do] it refuses
// those, because there they look the same as a lost reply to COMMIT.
func Transient(a retryhttp.Attempt) bool {
	err := a.Err
	if err == nil || errors.Is(err, ErrCommitUnknown) {
		return false
	}
	_, interrupted := errors.AsType[*interruptedError](err)
	code := findErrorCode(err)
	return interrupted || code.isConflict() || code.isPoolerQueueTimeout() ||
		wasNeverSent(err) || hasConnectFailedText(err) && isUnavailable(err)
}

// wasNeverSent reports whether pgx guarantees that nothing reached the server.
func wasNeverSent(err error) bool {
	pgx, ok := errors.AsType[interface {
		error
		SafeToRetry() bool
	}](err)
	return ok && pgx.SafeToRetry() && !hasUnusableConnText(pgx)
}

// isUnavailable reports whether a failure to connect or to begin may be temporary.
func isUnavailable(err error) bool {
	// A driver that tries several addresses joins their errors. If one server
	// replied, its reply decides, even though another was unreachable.
	if code := findErrorCode(err); code != (errorCode{}) {
		return code.isDisconnect() || code.isAtConnectionLimit()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return false
	}
	// retryhttp.Transient rules out permanent failures, such as a bad certificate.
	return (isConnectionLost(err) || isNetworkError(err)) && retryhttp.Transient(retryhttp.Attempt{Err: err})
}

// isConnectionLost reports whether a driver or a server says that the connection
// is gone.
func isConnectionLost(err error) bool {
	return errors.Is(err, driver.ErrBadConn) || findErrorCode(err).isDisconnect() || hasConnectionLostText(err)
}

// isNetworkError reports whether err looks like a broken connection. That may be
// the connection to the database, or any other that the function uses.
func isNetworkError(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		_, badAddress := errors.AsType[*net.AddrError](op)
		return !badAddress && op.Op != "remote error" // crypto/tls's name for an alert
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, context.DeadlineExceeded) || findErrorCode(err).state == pgProtocolViolation
}
