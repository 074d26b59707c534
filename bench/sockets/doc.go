// Package sockets repeats three simulated results on loopback sockets and the real clock, with
// a process for each client or service: recovery from a slow period, a sustained overload, and
// a call chain. It takes about five minutes, so it runs on request:
//
//	go test ./sockets -v -trial
package sockets
