// Package testutil holds the fixtures that the tests of several packages share: scripted base
// transports, servers on loopback and in memory, request builders and leak checks.
package testutil
