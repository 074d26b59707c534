package hedge

import (
	"net/http"
	"runtime"
	"slices"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// A Copy is one send of a hedged request.
type Copy interface {
	comparable
	Run() (*http.Response, error)
	Cancel()
}

// A Race runs copies of a request at the same time. Its methods are for one goroutine.
type Race[C Copy] struct {
	running []C
	results chan Result[C]
	ended   chan struct{}
}

// A Result is what one copy's Run returned.
type Result[C Copy] struct {
	Copy       C
	Response   *http.Response
	Err        error
	panicValue any
}

// NewRace returns a race with no copies. The caller must End it.
func NewRace[C Copy]() *Race[C] {
	return &Race[C]{results: make(chan Result[C]), ended: make(chan struct{})}
}

// StartCopy runs started on a goroutine of its own.
func (r *Race[C]) StartCopy(started C) {
	r.running = append(r.running, started)
	go func() {
		result := Result[C]{Copy: started}
		defer func() {
			result.panicValue = recover()
			select {
			case r.results <- result:
			case <-r.ended:
				httpmsg.DiscardResponse(result.Response)
			}
		}()
		result.Response, result.Err = started.Run()
	}()
}

// ListRunning returns the copies whose results have not been returned, oldest first.
func (r *Race[C]) ListRunning() []C { return r.running }

// AwaitResult waits for a copy to finish. If that copy panicked or exited its goroutine,
// AwaitResult does the same, as would have happened without a race.
func (r *Race[C]) AwaitResult() Result[C] {
	result := <-r.results
	r.removeCopy(result)
	return result
}

// AwaitResultWithin is AwaitResult, but returns false if timeout passes or the caller's context ends first.
func (r *Race[C]) AwaitResultWithin(caller clock.Caller, timeout time.Duration) (Result[C], bool) {
	result, finished := clock.Receive(caller, r.results, timeout)
	if finished {
		r.removeCopy(result)
	}
	return result, finished
}

func (r *Race[C]) removeCopy(result Result[C]) {
	r.running = slices.DeleteFunc(r.running, func(other C) bool { return other == result.Copy })
	if result.panicValue != nil {
		panic(result.panicValue)
	}
	if result.Response == nil && result.Err == nil {
		runtime.Goexit()
	}
}

// End cancels the copies that are still running. If one still gets a response, that response is closed.
func (r *Race[C]) End() {
	close(r.ended)
	for _, loser := range r.running {
		loser.Cancel()
	}
}
