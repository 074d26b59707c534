// Package httprate tries Pace against go-chi/httprate, a sliding-window limiter
// that reports its quota in headers. It holds only tests.
package httprate
