// Package writes tests retryhttp behind real frameworks and proxies that apply
// a POST and then answer as if it had failed.
package writes
