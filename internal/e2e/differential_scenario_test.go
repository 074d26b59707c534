package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// An optionEffect is a way in which an option is meant to change what the differential test checks.
type optionEffect int

const (
	noEffect       optionEffect = iota
	repeatsWrites               // a write with no key may be applied twice
	forbidsResends              // net/http's own resend of a request is prevented
	rejectsCalls                // a call may fail unsent, after an earlier one has failed
	changesOrigin               // a call may go to backup.test
)

type differentialOption struct {
	name   string
	option retryhttp.Option
	effect optionEffect
}

// differentialOptions has a row for each option. Consecutive seeds cycle through the rows.
// Timeouts are longer than differentialDelay, because ending a slow call is their purpose.
var differentialOptions = []differentialOption{
	{name: "default"},
	{name: "MaxAttempts(1)", option: retryhttp.MaxAttempts(1)},
	{name: "MaxElapsed(0)", option: retryhttp.MaxElapsed(0)},
	{name: "Backoff", option: testutil.NoBackoff},
	{name: "AttemptTimeout", option: retryhttp.AttemptTimeout(10 * differentialDelay)},
	{name: "StallTimeout", option: retryhttp.StallTimeout(10 * differentialDelay)},
	{name: "RetryOnStatus", option: retryhttp.RetryOnStatus(409)},
	{name: "RetryIf with Peek", option: retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
		return string(a.Peek(9)) == "try again" || retryhttp.Transient(a)
	})},
	{name: "RetryIf with PeekWithTimeout", option: retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
		return string(a.PeekWithTimeout(9, time.Minute)) == "try again" || retryhttp.Transient(a)
	})},
	{name: "Idempotent(true)", option: retryhttp.Idempotent(true), effect: repeatsWrites},
	{name: "Idempotent(false)", option: retryhttp.Idempotent(false), effect: forbidsResends},
	{name: "NotApplied", option: retryhttp.NotApplied(retryhttp.Status(503))},
	{name: "WaitFor", option: retryhttp.WaitFor(func(retryhttp.Attempt) time.Duration { return time.Second })},
	{name: "PrepareRetry", option: retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) error {
		next.Header.Set("Retried", "true")
		return nil
	})},
	{name: "When", option: retryhttp.When(func(req *http.Request) bool { return req.Method == "PUT" }, retryhttp.MaxAttempts(2))},
	{name: "BufferLimit", option: retryhttp.BufferLimit(100)},
	{name: "SpillTo", option: retryhttp.SpillTo("")},
	{name: "BufferResponse", option: retryhttp.BufferResponse(32 << 10)},
	{name: "Resume(false)", option: retryhttp.Resume(false)},
	{name: "ResumeWithoutValidator", option: retryhttp.ResumeWithoutValidator(true)},
	{name: "Budget(false)", option: retryhttp.Budget(false)},
	{name: "Pace", option: retryhttp.Pace(true), effect: rejectsCalls},
	{name: "PaceKey", effect: rejectsCalls, option: combineOptions(
		retryhttp.Pace(true), retryhttp.PaceKey(func(req *http.Request) string { return req.Method }))},
	{name: "LimitConcurrency", option: retryhttp.LimitConcurrency(true), effect: rejectsCalls},
	{name: "UseCircuitBreaker", option: retryhttp.UseCircuitBreaker(true), effect: rejectsCalls},
	{name: "Failover", effect: changesOrigin, option: combineOptions(
		retryhttp.Failover("http://api.test", "http://backup.test"), retryhttp.Failover("https://api.test", "https://backup.test"))},
	{name: "HedgeSlowRequests", option: retryhttp.HedgeSlowRequests(true)},
	{name: "HedgeAfter", option: retryhttp.HedgeAfter(differentialDelay / 10)},
	{name: "HedgeAtQuantile", option: retryhttp.HedgeAtQuantile(0.9)},
	{name: "Logger", option: testutil.LogTo(io.Discard, slog.LevelDebug)},
	{name: "Observe", option: retryhttp.Observe(func(retryhttp.Event) {})},
	{name: "Watch", option: retryhttp.Watch(func(retryhttp.Event) {})},
}

func combineOptions(options ...retryhttp.Option) retryhttp.Option {
	return retryhttp.When(func(*http.Request) bool { return true }, options...)
}

const callsPerScenario = 6

// A differentialScenario is a client's configuration and a sequence of calls.
type differentialScenario struct {
	seed                          uint64
	usesTLS, usesHTTP2, usesProxy bool
	above, below                  middlewareKind
	options                       []differentialOption
	calls                         []differentialCall
}

// A differentialCall is a request, the server's response to it, and the fault of its first send.
type differentialCall struct {
	method           string
	bodyKind         string // empty for no body
	bodySize         int
	hasKey           bool
	redirectStatus   int // zero for no redirect
	responseSize     int
	responseFraming  string
	validator        []string // a header's name and value, or nil
	reusesConnection bool
	fault            differentialFault
}

func generateDifferentialScenario(seed uint64) *differentialScenario {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &differentialScenario{seed: seed, usesTLS: random.IntN(2) == 0, usesHTTP2: random.IntN(2) == 0}
	s.usesProxy = s.usesTLS && random.IntN(3) == 0
	s.above = chooseRandomly(random, noMiddleware, noMiddleware, wrappingMiddleware, signingMiddleware)
	s.below = chooseRandomly(random, noMiddleware, noMiddleware, wrappingMiddleware, signingMiddleware, decryptingMiddleware)
	s.options = []differentialOption{differentialOptions[seed%uint64(len(differentialOptions))]}
	for range random.IntN(3) {
		s.options = append(s.options, chooseRandomly(random, differentialOptions...))
	}
	for range callsPerScenario {
		call := generateDifferentialCall(random)
		// Idempotent(false) with a key withholds GetBody, which signingMiddleware needs.
		call.hasKey = call.hasKey && !s.hasOption(forbidsResends)
		s.calls = append(s.calls, call)
	}
	return s
}

func generateDifferentialCall(random *rand.Rand) differentialCall {
	call := differentialCall{
		method:          chooseRandomly(random, "GET", "GET", "GET", "HEAD", "OPTIONS", "DELETE", "PUT", "POST", "POST", "POST", "PATCH"),
		redirectStatus:  chooseRandomly(random, 0, 0, 0, 0, 303, 307),
		responseSize:    chooseRandomly(random, 0, 20, 5<<10, 70<<10),
		responseFraming: chooseRandomly(random, "length", "length", "chunked", "gzip", "trailer"),
		validator:       chooseRandomly(random, nil, []string{"ETag", contentETag}, []string{"Last-Modified", oldLastModified}),
		fault:           chooseRandomly(random, differentialFaults...),
	}
	call.reusesConnection = call.fault.affectsIdleConnection() || random.IntN(2) == 0
	if call.method == "PUT" || call.method == "POST" || call.method == "PATCH" {
		call.bodyKind = chooseRandomly(random, "", "bytes", "bytes", "read-once", "read-once with length", "read-once with trailer", "file")
		call.bodySize = chooseRandomly(random, 1, 300, 70<<10)
		call.hasKey = random.IntN(4) == 0
	}
	if call.bodyKind != "" && random.IntN(100) == 0 {
		call.bodySize = 3 << 19 // enough for SpillTo to use a file
	}
	return call
}

func (s *differentialScenario) String() string {
	var names []string
	for _, option := range s.options {
		names = append(names, option.name)
	}
	return fmt.Sprintf("TLS %t, HTTP/2 %t, proxy %t, above %q, below %q, options %q", s.usesTLS, s.usesHTTP2, s.usesProxy, s.above, s.below, names)
}

func (s *differentialScenario) listOptions() (options []retryhttp.Option) {
	for _, option := range s.options {
		options = append(options, option.option)
	}
	return options
}

func (s *differentialScenario) hasOption(effect optionEffect) bool {
	return slices.ContainsFunc(s.options, func(option differentialOption) bool { return option.effect == effect })
}

func (s *differentialScenario) getOrigin(host string) string {
	if s.usesTLS {
		return "https://" + host
	}
	return "http://" + host
}

func (s *differentialScenario) getRequestBody(callIndex int) string {
	if s.calls[callIndex].bodyKind == "" {
		return ""
	}
	return testutil.GenerateRandomBytes(2*(s.seed*callsPerScenario+uint64(callIndex)), s.calls[callIndex].bodySize)
}

func (s *differentialScenario) getResponseContent(callIndex int) string {
	return testutil.GenerateRandomBytes(2*(s.seed*callsPerScenario+uint64(callIndex))+1, s.calls[callIndex].responseSize)
}

// getExpectedResponseBody returns what the caller must read from a 200.
func (s *differentialScenario) getExpectedResponseBody(callIndex int) string {
	if s.calls[callIndex].method == "HEAD" {
		return ""
	}
	content := []byte(s.getResponseContent(callIndex))
	if s.below == decryptingMiddleware {
		new(decryptingBody).decryptBytes(content)
	}
	return string(content)
}

func (s *differentialScenario) newRequest(ctx context.Context, t *testing.T, callIndex int) *http.Request {
	call, content := s.calls[callIndex], s.getRequestBody(callIndex)
	var body io.Reader
	switch call.bodyKind {
	case "":
	case "bytes":
		body = strings.NewReader(content)
	case "file":
		body = createFile(t, content)
	default:
		body = testutil.NewReadOnceBody(content)
	}
	path := "/calls/"
	if call.redirectStatus != 0 {
		path = "/redirects/"
	}
	req := testutil.NewRequest(ctx, call.method, fmt.Sprint(s.getOrigin("api.test"), path, callIndex), body, "Body-Kind", call.bodyKind)
	switch call.bodyKind {
	case "read-once with length":
		req.ContentLength = int64(len(content))
	case "read-once with trailer":
		req.Trailer = testutil.NewHeader("Request-Checksum", "7")
	}
	if call.hasKey {
		req.Header.Set("Idempotency-Key", strconv.Itoa(callIndex))
	}
	return req
}

type middlewareKind string

const (
	noMiddleware         middlewareKind = ""
	wrappingMiddleware   middlewareKind = "wrapping"   // hides the types of both bodies
	signingMiddleware    middlewareKind = "signing"    // reads an in-memory body through GetBody
	decryptingMiddleware middlewareKind = "decrypting" // changes each byte of a response by its offset
)

func (kind middlewareKind) wrap(next http.RoundTripper) http.RoundTripper {
	if kind == noMiddleware {
		return next
	}
	return testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		hasBody := req.Body != nil && req.Body != http.NoBody
		if kind == wrappingMiddleware && hasBody {
			req.Body = struct{ io.ReadCloser }{req.Body}
		}
		if kind == signingMiddleware && hasBody && req.Header.Get("Body-Kind") == "bytes" {
			if err := signRequest(req); err != nil {
				_ = req.Body.Close()
				return nil, err
			}
		}
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, fmt.Errorf("middleware: %w", err)
		}
		if kind == decryptingMiddleware && resp.StatusCode/100 == 2 {
			resp.Body = &decryptingBody{ReadCloser: resp.Body}
		} else {
			resp.Body = struct{ io.ReadCloser }{resp.Body}
		}
		return resp, nil
	})
}

func signRequest(req *http.Request) error {
	if req.GetBody == nil {
		return errors.New("cannot sign a request with no GetBody")
	}
	body, err := req.GetBody()
	if err != nil {
		return err
	}
	defer body.Close()
	byteCount, err := io.Copy(io.Discard, body)
	req.Header.Set("Signature", fmt.Sprint(byteCount))
	return err
}

type decryptingBody struct {
	io.ReadCloser
	offset int
}

func (b *decryptingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.decryptBytes(p[:n])
	return n, err
}

func (b *decryptingBody) decryptBytes(data []byte) {
	for i := range data {
		data[i] ^= byte(b.offset % 251)
		b.offset++
	}
}
