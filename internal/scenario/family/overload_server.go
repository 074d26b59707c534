package family

import (
	"context"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// The ways in which an overloaded server behaves.
const (
	variantFIFO   = "FIFO"   // it also does the work that callers have abandoned
	variantCancel = "cancel" // it drops abandoned work
	variantShed   = "shed"   // it returns 503 when its queue is long, at some cost
	variantThrash = "thrash" // it loses throughput with each request in flight

	maxThrashSlowdown = 20
)

// A queueingServer is a base transport with a fixed number of slots and one queue.
type queueingServer struct {
	variant      string
	random       generator
	slotCount    int
	serviceTime  time.Duration // the mean
	sigma        float64
	maxQueueTime time.Duration // beyond which it sheds
	shedCost     time.Duration
	thrashLoss   float64 // for each multiple of slotCount in flight

	mu            sync.Mutex
	queue         []queuedRequest
	busySlots     int
	inFlightCount int
	pendingCost   time.Duration // of shedding, charged to the next request served
}

type queuedRequest struct {
	ctx    context.Context
	status chan<- int
}

func (s *queueingServer) RoundTrip(req *http.Request) (*http.Response, error) {
	status := make(chan int, 1)
	s.enqueueRequest(queuedRequest{req.Context(), status})
	defer s.finishRequest()
	time.Sleep(networkLatency)
	select {
	case code := <-status:
		return &http.Response{StatusCode: code, Body: http.NoBody, Request: req}, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

func (s *queueingServer) enqueueRequest(request queuedRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlightCount++
	queueTime := s.serviceTime * time.Duration(len(s.queue)) / time.Duration(s.slotCount)
	if s.variant == variantShed && queueTime > s.maxQueueTime {
		s.pendingCost = min(s.pendingCost+s.shedCost, s.maxQueueTime)
		request.status <- http.StatusServiceUnavailable
		return
	}
	s.queue = append(s.queue, request)
	s.fillSlotsLocked()
}

func (s *queueingServer) finishRequest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlightCount--
}

func (s *queueingServer) fillSlotsLocked() {
	dropsAbandoned := s.variant == variantCancel || s.variant == variantThrash
	for s.busySlots < s.slotCount && len(s.queue) > 0 {
		request := s.queue[0]
		s.queue = s.queue[1:]
		if dropsAbandoned && request.ctx.Err() != nil {
			continue
		}
		work := clock.Scale(s.random.drawLatency(s.serviceTime, s.sigma), math.Exp(-s.sigma*s.sigma/2))
		if s.variant == variantThrash {
			excess := max(float64(s.inFlightCount)/float64(s.slotCount)-1, 0)
			work = clock.Scale(work, min(1+s.thrashLoss*excess, maxThrashSlowdown))
		}
		work += s.pendingCost
		s.pendingCost = 0
		s.busySlots++
		go s.serveRequest(request, work)
	}
}

func (s *queueingServer) serveRequest(request queuedRequest, work time.Duration) {
	caller := clock.Caller{Context: context.Background()}
	if s.variant == variantCancel {
		caller.Context = request.ctx
	}
	if caller.Sleep(work) == nil {
		request.status <- http.StatusOK
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busySlots--
	s.fillSlotsLocked()
}
