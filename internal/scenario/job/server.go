package job

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// A Server accepts a request if all its limits do.
type Server struct {
	Requests       Limit // may be nil
	Tokens         Limit // may be nil
	MaxConcurrency int   // the most requests in progress; 0 means any number

	Headers          Dialect // may be nil
	RetryAfter       bool    // a rejection says how long to wait, in whole seconds
	Status           int     // of a rejection; 0 means 429
	ChargeRejections bool    // a rejected request uses quota too

	// FindBucket, if set, gives each path a limit in place of Requests.
	FindBucket func(path string) NamedBucket
	// For OutageDuration from OutageStart, every request gets a 503.
	OutageStart, OutageDuration time.Duration
	queuesRequests              bool // it delays a request until it can be accepted

	RoundTrip time.Duration // on the network, which is all that a rejection takes
	Work      time.Duration // the median for a request that is accepted
	Steady    bool          // those two times never vary
}

// A NamedBucket is one of a server's limits.
type NamedBucket struct {
	Key          string // tells it from the others
	Header, Name string // how responses name it
	Limit        Limit
}

// drawDuration draws a lognormal duration whose median is d.
func (s Server) drawDuration(d time.Duration, random *rand.Rand) time.Duration {
	const sigma = 0.2
	if s.Steady {
		return d
	}
	return time.Duration(float64(d) * math.Exp(sigma*random.NormFloat64()))
}

// limits are the running quotas of a Server.
type limits struct{ requests, tokens Quota }

func (s Server) newLimits() limits {
	startQuota := func(limit Limit) Quota {
		if limit == nil {
			return unlimited{}
		}
		return limit()
	}
	return limits{startQuota(s.Requests), startQuota(s.Tokens)}
}

func (l limits) wait(now time.Time, tokens int) time.Duration {
	return max(l.requests.Wait(now, 1), l.tokens.Wait(now, float64(tokens)))
}

func (l limits) charge(now time.Time, tokens int) {
	l.requests.Charge(now, 1)
	l.tokens.Charge(now, float64(tokens))
}

// runningServer is the base transport, with a running Server at its far end.
type runningServer struct {
	Server
	tasks []task

	mu         sync.Mutex
	startTime  time.Time
	limits     limits
	buckets    map[string]limits
	random     *rand.Rand
	inProgress int
	sends      int
}

func (s Server) startServer(tasks []task, seed uint64) *runningServer {
	return &runningServer{Server: s, tasks: tasks, startTime: time.Now(), limits: s.newLimits(), buckets: map[string]limits{}, random: rand.New(rand.NewPCG(seed, 2))}
}

func (w *runningServer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	number, err := strconv.Atoi(req.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	outbound, inbound := w.drawRoundTrip()
	time.Sleep(outbound)
	status, header, wait := w.admitRequest(w.tasks[number])
	for w.queuesRequests && wait > 0 {
		time.Sleep(wait)
		status, header, wait = w.admitRequest(w.tasks[number])
	}
	if status == http.StatusOK {
		time.Sleep(w.tasks[number].work)
		w.finishRequest()
	}
	if header["Date"] == nil {
		header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	}
	time.Sleep(inbound)
	return &http.Response{StatusCode: status, Header: header, Body: http.NoBody, Request: req}, nil
}

// drawRoundTrip draws the two halves of a round trip, so requests overtake each other.
func (w *runningServer) drawRoundTrip() (outbound, inbound time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.drawDuration(w.Server.RoundTrip/2, w.random), w.drawDuration(w.Server.RoundTrip/2, w.random)
}

// admitRequest decides on a request as it arrives. The headers describe that moment,
// so they are out of date by the time that the work is done.
func (w *runningServer) admitRequest(t task) (status int, header http.Header, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sends++
	now, header := time.Now(), http.Header{}
	if sinceOutage := now.Sub(w.startTime) - w.OutageStart; sinceOutage >= 0 && sinceOutage < w.OutageDuration {
		return http.StatusServiceUnavailable, header, w.OutageDuration - sinceOutage
	}
	active := w.selectLimits(t.path, header)
	accepted := active.wait(now, t.tokens) == 0 && (w.MaxConcurrency == 0 || w.inProgress < w.MaxConcurrency)
	if accepted || w.ChargeRejections {
		active.charge(now, t.tokens)
	}
	if w.Headers != nil {
		w.Headers(header, now, active.requests.State(now), active.tokens.State(now))
	}
	if accepted {
		w.inProgress++
		return http.StatusOK, header, 0
	}
	wait = active.wait(now, t.tokens)
	if w.RetryAfter {
		header.Set("Retry-After", formatSeconds(max(wait, 1)))
	}
	return cmp.Or(w.Status, http.StatusTooManyRequests), header, wait
}

// selectLimits returns the limits that apply to path, and names their bucket in header.
func (w *runningServer) selectLimits(path string, header http.Header) limits {
	if w.FindBucket == nil {
		return w.limits
	}
	named := w.FindBucket(path)
	header.Set(named.Header, named.Name)
	if _, started := w.buckets[named.Key]; !started {
		w.buckets[named.Key] = Server{Requests: named.Limit}.newLimits()
	}
	return w.buckets[named.Key]
}

func (w *runningServer) finishRequest() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inProgress--
}
