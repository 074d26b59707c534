// Package retryhttptest helps to test code that uses retryhttp. [SkipWaits] removes the waits
// between attempts, and [InjectFaults] scripts the failures of a server or a network.
// It needs only the standard library.
package retryhttptest
