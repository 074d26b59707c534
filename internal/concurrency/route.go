package concurrency

import "github.com/retryhttp/retryhttp/internal/latency"

const (
	// A route is an outlier once other routes have succeeded between outlierRunLength of its 503s in a row.
	outlierRunLength = 2
	// maxRejectedRoutes bounds the filter, which starts again when it is full.
	maxRejectedRoutes = 64
)

// A routeFilter finds the routes that only return 503 while others succeed. Their 503s are a
// fault of the route, and not a sign that the host is overloaded.
type routeFilter struct {
	successCount uint64
	runs         map[latency.Route]rejectionRun
}

type rejectionRun struct {
	length       int
	successCount uint64 // the filter's, at the last 503
}

func (f *routeFilter) recordSuccess(route latency.Route) {
	f.successCount++
	delete(f.runs, route)
}

func (f *routeFilter) recordRejection(route latency.Route) (isOutlier bool) {
	run, found := f.runs[route]
	if f.runs == nil || !found && len(f.runs) == maxRejectedRoutes {
		f.runs = map[latency.Route]rejectionRun{}
	}
	if found && f.successCount > run.successCount {
		run.length++
	}
	run.successCount = f.successCount
	f.runs[route] = run
	return run.length >= outlierRunLength
}
