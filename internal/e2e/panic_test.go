package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

type closeCountingBody struct {
	io.Reader
	closeOnce func()
}

func (b closeCountingBody) Close() error { b.closeOnce(); return nil }

func TestRandomOptionsWithPanics_LeakNothing(t *testing.T) {
	for seed := range uint64(40) {
		testutil.RunVirtual(t, fmt.Sprint(seed), func(t *testing.T) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 1))
			drawIndex := func(n int) int { mu.Lock(); defer mu.Unlock(); return random.IntN(n) }
			maybePanic := func() {
				if drawIndex(80) == 0 {
					panic("injected")
				}
			}
			var openCount atomic.Int64
			var appliedWrites sync.Map
			content := strings.Repeat("0123456789", 10)
			base := testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				if req.Body != nil {
					_, _ = io.Copy(io.Discard, req.Body)
					_ = req.Body.Close()
				}
				maybePanic()
				status := []int{200, 200, 200, 200, 202, 429, 500, 503, 504, 0, 1}[drawIndex(11)]
				if status == 0 {
					return nil, errDialRefused
				}
				if req.Method == "POST" && status != 429 {
					_, repeated := appliedWrites.LoadOrStore(req.URL.Path, true)
					assert.False(t, repeated, "write applied twice")
				}
				return testutil.DelayStep(time.Duration(1<<drawIndex(12))*time.Millisecond, func(req *http.Request) (*http.Response, error) {
					if status == 1 {
						return nil, io.ErrUnexpectedEOF
					}
					var reader io.Reader = strings.NewReader(content)
					if drawIndex(3) == 0 {
						reader = io.MultiReader(strings.NewReader(content[:drawIndex(99)]), iotest.ErrReader(io.ErrUnexpectedEOF))
					}
					openCount.Add(1)
					header := []string{"ETag", `"v1"`}
					if status == 429 {
						header = append(header, "Retry-After", "1")
					}
					return testutil.RespondWithBody(status, closeCountingBody{reader, sync.OnceFunc(func() { openCount.Add(-1) })}, header...)(req)
				})(req)
			})
			var options []retryhttp.Option
			for _, option := range []retryhttp.Option{
				retryhttp.HedgeSlowRequests(true), retryhttp.LimitConcurrency(true), retryhttp.UseCircuitBreaker(true), retryhttp.Pace(true),
				retryhttp.Failover(firstOrigin, secondOrigin), retryhttp.RetryOnStatus(202), retryhttp.AttemptTimeout(time.Second),
				retryhttp.Watch(func(retryhttp.Event) { maybePanic() }),
				retryhttp.RetryIf(func(a retryhttp.Attempt) bool { maybePanic(); return retryhttp.Transient(a) }),
				retryhttp.PrepareRetry(func(*http.Request, retryhttp.Attempt) error {
					maybePanic()
					return []error{nil, errors.New("prepare")}[drawIndex(20)/19]
				}),
			} {
				if drawIndex(2) == 0 {
					options = append(options, option)
				}
			}
			transport := retryhttp.New(base, options...)
			var group sync.WaitGroup
			for i := range 80 {
				group.Go(func() {
					defer func() {
						if value := recover(); value != nil {
							assert.Equal(t, "injected", value)
						}
					}()
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(50<<drawIndex(10))*time.Millisecond)
					defer cancel()
					req := testutil.NewRequest(ctx, "GET", fmt.Sprint(firstOrigin, "/", i), nil)
					if i%4 == 0 {
						req = testutil.NewRequest(ctx, "POST", req.URL.String(), testutil.NewReadOnceBody("x"))
					}
					if result := testutil.SendRequest(transport, req); result.Code == 200 && result.ReadErr == nil {
						assert.Equal(t, content, result.Text)
					}
				})
				time.Sleep(time.Duration(drawIndex(60)) * time.Millisecond)
			}
			group.Wait()
			time.Sleep(time.Minute)
			assert.Zero(t, openCount.Load(), "open bodies")
			for _, host := range transport.ReadStats().Hosts {
				assert.Zero(t, host.InFlightCount+host.WaitingCount, "%+v", host)
			}
			time.Sleep(2 * time.Hour)
			assert.Empty(t, transport.ReadStats().Hosts)
		})
	}
}
