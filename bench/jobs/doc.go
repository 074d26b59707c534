// Package jobs compares retrying clients on a pool of workers under a rate limit,
// in virtual time. It holds only tests:
//
//	go test ./jobs -v
package jobs
