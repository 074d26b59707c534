// Package speed measures retryhttp beside other retry libraries and the bare
// base transport. A full run takes about three minutes and 2 GiB of memory:
//
//	go test ./speed -run '^$' -bench . -benchtime 200ms
//
// For a figure to publish, pick its rows with -bench and add -benchtime 1s
// -count 6: at 200ms the 256 MiB rows run only once or twice.
//
// Names read Row/…/path/mode/library. The path is "roundtrip", which calls
// RoundTrip over an in-process base that allocates nothing, or "client", which
// goes through an http.Client to a loopback server in the same process, whose
// allocations are counted too. The mode is "serial" or "parallel". A library's
// added cost is its figure less that of "bare".
//
// Each library is set up as its documentation shows, with logging off, and is
// absent from a row whose feature it lacks. The suffix "_noreplay" marks one
// that sends the row's body but could not send it again, and so does less work.
package speed
