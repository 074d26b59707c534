// Package migration is the code of docs/migrating.md. Each other file is one
// snippet of that page: a use of go-retryablehttp, and its translation. The
// tests run both against the same server, and compare what it saw.
package migration
