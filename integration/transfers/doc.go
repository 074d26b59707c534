// Package transfers tests downloads and uploads by real SDKs, with their own
// retries off, through a proxy that cuts connections.
package transfers
