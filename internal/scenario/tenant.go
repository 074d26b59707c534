package scenario

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// A DeadTenant always gets the same Reply, from a server whose other requests
// fail 20% of the time at random.
type DeadTenant struct {
	Reply Reply
	Share float64 // of the calls
	// Dead and Alive are paths. A verb in one stands for a number drawn for each call.
	Dead, Healthy string
}

// ApplyTo gives s the tenant's server and paths.
func (d DeadTenant) ApplyTo(s Scenario) Scenario {
	s.Path = func(random *rand.Rand) string {
		path := d.Healthy
		if random.Float64() < d.Share {
			path = d.Dead
		}
		if !strings.Contains(path, "%") {
			return path
		}
		return fmt.Sprintf(path, 2+random.IntN(1_000_000))
	}
	s.Server = func() Server {
		flaky := NewFlakyServer(0.2)()
		return func(at time.Duration, path string, random *rand.Rand) Reply {
			if d.isDeadPath(path) {
				return d.Reply
			}
			return flaky(at, path, random)
		}
	}
	return s
}

func (d DeadTenant) isDeadPath(path string) bool {
	fixed, _, _ := strings.Cut(d.Dead, "%")
	return strings.HasPrefix(path, fixed)
}

// SplitCalls parts the tenant's calls from the others.
func (d DeadTenant) SplitCalls(r Result) (dead, healthy Result) {
	for _, c := range r.Calls {
		if d.isDeadPath(c.Path) {
			dead.Calls = append(dead.Calls, c)
		} else {
			healthy.Calls = append(healthy.Calls, c)
		}
	}
	return dead, healthy
}
