// Package classify owns the facts that a retry decision starts from: whether a request
// is idempotent, whether an error is permanent, and whether a response or an error is
// evidence that its request was not applied.
//
// Evidence is a guarantee in a specification or a statement by the server. The absence of
// a sign of work is not evidence: timeout middleware, for example, sends a plain 503 or a
// 408 while the handler continues.
//
// Errors are classified by type where they have one. All matching on the text of an
// error is in error_text.go.
package classify
