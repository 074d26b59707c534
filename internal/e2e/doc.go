// Package e2e holds the cross-feature, differential, soak and load tests. They use
// the public API, with real loopback servers or in virtual time.
package e2e
