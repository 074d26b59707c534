package job

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/retryhttp/retryhttp/internal/scenario"
)

const harderCallCount = 1500

// A Family draws jobs of one kind by seed. Its targets are for a client that paces itself.
type Family struct {
	Name           string
	drawJob        func(*rand.Rand) Job
	MaxLostPercent float64 // in the worst job
	MaxTime        float64 // for the mean of Result.Time
	// MaxDefaultLostPercent is for the mean without pacing. Zero means that there is no target.
	MaxDefaultLostPercent float64
}

// DrawJob returns the job of a seed.
func (f Family) DrawJob(seed uint64) Job {
	j := f.drawJob(rand.New(rand.NewPCG(seed, 3)))
	j.Calls, j.Seed = harderCallCount, seed
	j.Server.RoundTrip, j.Server.Work = 20*time.Millisecond, 80*time.Millisecond
	return j
}

func drawSeconds(random *rand.Rand, low, high float64) time.Duration {
	return time.Duration(scenario.DrawLogUniform(random, low, high)) * time.Second
}

// drawServer draws a limit of 1 to 50 a second over 5 to 60 s, and how it is reported.
func drawServer(random *rand.Rand, isBucket bool) Server {
	rate, period := scenario.DrawLogUniform(random, 1, 50), drawSeconds(random, 5, 60)
	server := Server{Requests: Window(int(rate*period.Seconds()), period), RetryAfter: true}
	server.Headers = []Dialect{GitHub, IETF, nil}[random.IntN(3)]
	if isBucket {
		server.Requests = Bucket(rate, rate*period.Seconds())
		server.RetryAfter = random.IntN(2) == 0
	}
	return server
}

func drawFleet(random *rand.Rand, server Server) Job {
	transportCount := []int{10, 50}[random.IntN(2)]
	return Job{Transports: transportCount, Workers: transportCount * int(scenario.DrawLogUniform(random, 1, 9)), Server: server}
}

func drawGitHubJob(random *rand.Rand) Job {
	core, search := drawServer(random, false).Requests, Window(30, time.Minute)
	searchShare := scenario.DrawLogUniform(random, 0.02, 0.1)
	return Job{
		Workers: int(scenario.DrawLogUniform(random, 8, 64)),
		Path: func(random *rand.Rand) string {
			if random.Float64() < searchShare {
				return "/search/issues"
			}
			return fmt.Sprintf("/repos/owner/name%d/issues/%d", random.IntN(500), random.IntN(500))
		},
		Server: Server{Headers: GitHub, RetryAfter: true, FindBucket: func(path string) NamedBucket {
			if strings.HasPrefix(path, "/search/") {
				return NamedBucket{"search", "X-Ratelimit-Resource", "search", search}
			}
			return NamedBucket{"core", "X-Ratelimit-Resource", "core", core}
		}},
	}
}

func drawDiscordJob(random *rand.Rand) Job {
	channelCount := int(scenario.DrawLogUniform(random, 2, 40))
	return Job{
		Workers: int(scenario.DrawLogUniform(random, 8, 64)),
		Path: func(random *rand.Rand) string {
			return fmt.Sprintf("/api/v10/channels/%d/messages", 1000+random.IntN(channelCount))
		},
		Server: Server{Headers: Discord, RetryAfter: true, FindBucket: func(path string) NamedBucket {
			return NamedBucket{path, "X-Ratelimit-Bucket", "abcd1234", Window(5, 5*time.Second)}
		}},
	}
}

func drawOutageJob(random *rand.Rand) Job {
	server := drawServer(random, random.IntN(2) == 0)
	server.OutageStart, server.OutageDuration = drawSeconds(random, 5, 25), drawSeconds(random, 10, 90)
	return Job{Workers: int(scenario.DrawLogUniform(random, 8, 64)), Server: server}
}

// ListHarderFamilies returns the families that go beyond [Table]: fleets, named buckets and outages.
func ListHarderFamilies() []Family {
	return []Family{
		{"Fleet, window", func(r *rand.Rand) Job { return drawFleet(r, drawServer(r, false)) }, 0.5, 1.15, 1},
		{"Fleet, bucket", func(r *rand.Rand) Job { return drawFleet(r, drawServer(r, true)) }, 0.5, 1.15, 0},
		{"GitHub's resources", drawGitHubJob, 0.5, 1.15, 1},
		{"Discord's buckets", drawDiscordJob, 0.5, 1.15, 1},
		{"A limit and an outage", drawOutageJob, 0.5, 1.15, 1},
	}
}

// ChargedFleet is a fleet at a bucket that charges for rejections. No client is held to its targets.
var ChargedFleet = Family{Name: "Fleet, bucket that charges rejections", drawJob: func(r *rand.Rand) Job {
	server := drawServer(r, true)
	server.ChargeRejections = true
	return drawFleet(r, server)
}}

// A Summary is the results of one client over several jobs.
type Summary struct {
	MeanLostPercent, WorstLostPercent, MeanSends, MeanTime float64
}

// AddResult counts one of jobCount results.
func (s *Summary) AddResult(result Result, jobCount int) {
	lostPercent := 100 - result.Success()
	s.WorstLostPercent = max(s.WorstLostPercent, lostPercent)
	s.MeanLostPercent += lostPercent / float64(jobCount)
	s.MeanSends += result.SendsPerCall() / float64(jobCount)
	s.MeanTime += result.Time() / float64(jobCount)
}

func (s Summary) String() string {
	return fmt.Sprintf("%.1f (%.1f), %.2f, %.2f", s.MeanLostPercent, s.WorstLostPercent, s.MeanSends, s.MeanTime)
}
