// Package load runs the load scenarios, on retryhttp and on other retry
// libraries. This prints the tables and redraws the chart:
//
//	go test ./load -v -chart "$PWD/../docs/outage.svg"
//
// This prints the share of generated scenarios in which each keeps the two guarantees:
//
//	go test ./load -v -timeout 1h -scenarios 200
//
// They are tests because testing/synctest needs one. With neither flag, it only
// checks that each retrying library is wired up.
package load
