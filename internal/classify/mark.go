package classify

import (
	"errors"
	"time"
)

// MarkPermanent wraps err so that IsPermanent reports true, however it is wrapped later.
func MarkPermanent(err error) error { return &permanentError{markedError{err}} }

// IsPermanent reports whether err has been marked as never worth retrying.
func IsPermanent(err error) bool { return HasError[*permanentError](err) }

// MarkDelay wraps err with the minimum delay before the next attempt.
func MarkDelay(err error, delay time.Duration) error { return &delayError{markedError{err}, delay} }

// GetDelay returns the delay that err was marked with, or zero.
func GetDelay(err error) time.Duration {
	if marked, found := errors.AsType[*delayError](err); found {
		return marked.delay
	}
	return 0
}

// MarkAddressSpecific wraps the error of an address that was dialed in place of its host's usual one.
// IsBadOrigin is false for the result, because another address may work.
func MarkAddressSpecific(err error) error { return &addressError{markedError{err}} }

type addressError struct{ markedError }

type permanentError struct{ markedError }

type delayError struct {
	markedError
	delay time.Duration
}

// A markedError forwards Timeout and Temporary, because url.Error calls them without unwrapping.
type markedError struct{ error }

func (e markedError) Unwrap() error   { return e.error }
func (e markedError) Timeout() bool   { return IsTimeout(e.error) }
func (e markedError) Temporary() bool { return IsTemporary(e.error) }
