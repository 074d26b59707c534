// Package families runs the scenario families in virtual time, on retryhttp, go-retryablehttp
// and the failsafe-go configurations that suit each. It prints one Markdown table a family,
// with the mean of each figure and its worst value:
//
//	go test ./families -v -timeout 1h -seeds 18 -charts "$PWD/../docs"
//
// The options were tuned on seeds below 2,000, and the default -first-seed is 2,000.
package families
