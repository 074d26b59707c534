package classify

import "errors"

// IsUnsafeToRetry reports whether a database driver's error says, through the
// SafeToRetry method that pgx defines, that its statement may have reached the server.
func IsUnsafeToRetry(err error) bool {
	driverErr, found := errors.AsType[interface {
		error
		SafeToRetry() bool
	}](err)
	return found && !driverErr.SafeToRetry() && !IsConnectFailure(err)
}
