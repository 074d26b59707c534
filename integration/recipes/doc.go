// Package recipes is the code that the pages on SDKs, middleware, RPC and observability quote
// or link to. The tests run it against the real SDKs and servers on loopback.
package recipes
