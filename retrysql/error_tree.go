package retrysql

import "iter"

// iterateErrorTree yields err and all that it wraps, in the order of errors.Is.
func iterateErrorTree(err error) iter.Seq[error] {
	return func(yield func(error) bool) { walkErrorTree(err, yield) }
}

func walkErrorTree(err error, yield func(error) bool) bool {
	if err == nil {
		return true
	}
	if !yield(err) {
		return false
	}
	switch wrapper := err.(type) { //nolint:errorlint // This is the unwrapping.
	case interface{ Unwrap() error }:
		return walkErrorTree(wrapper.Unwrap(), yield)
	case interface{ Unwrap() []error }:
		for _, inner := range wrapper.Unwrap() {
			if !walkErrorTree(inner, yield) {
				return false
			}
		}
	}
	return true
}
