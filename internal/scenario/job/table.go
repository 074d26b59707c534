package job

import (
	"math"
	"math/rand/v2"
	"time"
)

// A Row is a Job and the targets for a client that paces itself.
type Row struct {
	Name string
	Job
	MaxSends float64 // for Result.SendsPerCall
	MaxTime  float64 // for Result.Time
}

// Between draws sizes evenly from low to high.
func Between(low, high int) func(*rand.Rand) int {
	return func(random *rand.Rand) int { return low + random.IntN(high-low+1) }
}

// Mixed draws sizes from low to high evenly on a log scale: most are small, and
// the few large ones use most of the quota.
func Mixed(low, high int) func(*rand.Rand) int {
	return func(random *rand.Rand) int {
		return int(float64(low) * math.Pow(float64(high)/float64(low), random.Float64()))
	}
}

// Table returns the jobs that the library is held to. Each has 64 workers.
func Table() []Row {
	api := func(calls, transports int, s Server) Job {
		s.RoundTrip, s.Work = 20*time.Millisecond, 80*time.Millisecond
		return Job{Calls: calls, Workers: 64, Transports: transports, Server: s}
	}
	model := func(tokens func(*rand.Rand) int, s Server) Job {
		s.RoundTrip, s.Work = 50*time.Millisecond, 2*time.Second
		return Job{Calls: 3000, Workers: 64, Tokens: tokens, Server: s}
	}
	var (
		perMinute = Window(600, time.Minute)
		perTen    = Window(100, 10*time.Second)
		bucket    = Bucket(50, 50)
		ietf      = Server{Requests: perTen, Headers: IETF, RetryAfter: true}
		openAI    = Server{Requests: PerMinute(5000), Tokens: PerMinute(450_000), Headers: OpenAI}
		anthropic = Server{Requests: PerMinute(1000), Tokens: PerMinute(450_000), Headers: Anthropic, RetryAfter: true}
		mixed     = Mixed(100, 20_000)
	)
	return []Row{
		{"600 a minute, X-RateLimit-*", api(3000, 1, Server{Requests: perMinute, Headers: GitHub, RetryAfter: true}), 1.02, 1.05},
		{"600 a minute, Okta's headers", api(3000, 1, Server{Requests: ClockWindow(600, time.Minute), Headers: Okta}), 1.02, 1.05},
		{"100 in 10 s, IETF RateLimit", api(3000, 1, ietf), 1.04, 1.05},
		{"100 in 10 s, IETF RateLimit, 10 transports", api(3000, 10, ietf), 1.3, 1.05},
		{"100 in 10 s, Retry-After only", api(3000, 1, Server{Requests: perTen, RetryAfter: true}), 1.06, 1.1},
		{"450,000 tokens a minute, OpenAI's headers", model(Between(500, 1500), openAI), 1.04, 1.1},
		{"OpenAI's headers, prompts of mixed size", model(mixed, openAI), 1.04, 1.1},
		{"Anthropic's headers, prompts of mixed size", model(mixed, anthropic), 1.04, 1.1},
		{"Bucket of 50 a second, Retry-After", api(5000, 1, Server{Requests: bucket, RetryAfter: true}), 1.03, 1.1},
		{"Bucket of 50 a second, no header", api(5000, 1, Server{Requests: bucket}), 1.03, 1.1},
		{"Bucket of 50 a second, 10 transports", api(5000, 10, Server{Requests: bucket}), 1.12, 1.1},
		{"Bucket of 50 a second, rejections charged", api(5000, 1, Server{Requests: bucket, ChargeRejections: true}), 1.03, 1.45},
		{"10 calls at a time", api(5000, 1, Server{MaxConcurrency: 10}), 1.1, 1.25},
	}
}
