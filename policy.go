package retryhttp

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/internal/curve"
	"github.com/retryhttp/retryhttp/internal/health"
)

const (
	defaultMaxAttempts = 6
	defaultMaxElapsed  = 2 * time.Minute
	// The default waits start short, so that a stray 503 costs little, and grow steeply,
	// so that the five of them outlast a restart: 8.5 to 17 s in all.
	defaultFirstBackoff, defaultMaxBackoff, defaultBackoffFactor = 30 * time.Millisecond, 30 * time.Second, 3.8
)

// An Option changes one setting. The same options serve [New], [Wrap], [When],
// [WithPolicy], [Do], [DoValue] and retrysql.Tx; the last three ignore those that
// are about HTTP. A nil Option changes nothing, and nor does an option that is
// given a nil function.
type Option func(*policy)

// A policy is the settings that options add up to. It does not change once a call
// has begun. Each field is named after its option in options.go.
type policy struct {
	maxAttempts    int
	maxElapsed     time.Duration
	attemptTimeout time.Duration
	stallTimeout   time.Duration
	backoff        curve.Curve

	retryIf       func(Attempt) bool
	retryStatuses *list[int]
	notApplied    func(Attempt) bool
	waitFor       func(Attempt) time.Duration
	prepareRetry  func(*http.Request, Attempt) error
	idempotent    idempotency

	bufferLimit            int64
	bufferResponse         int64
	spillDirectory         *string // nil means that nothing is spilled
	resume                 bool
	resumeWithoutValidator bool

	budget           bool
	circuitBreaker   bool
	pace             bool
	paceKey          func(*http.Request) string
	limitConcurrency bool
	hedge            hedgePolicy
	groups           *list[*health.Group]

	logger      *slog.Logger
	subscribers *list[subscriber]
	whenRules   *list[whenRule] // that have not been applied yet

	// These say which limits the user set. A default limit may be extended.
	attemptsSet, elapsedSet, backoffSet, bufferLimitSet bool
}

// An idempotency is what the user has declared with Idempotent.
type idempotency int8

const (
	idempotencyUnset idempotency = iota
	declaredIdempotent
	declaredNotIdempotent
)

// A whenRule is one use of When.
type whenRule struct {
	match func(*http.Request) bool
	opts  []Option
}

var defaultPolicy = &policy{
	maxAttempts: defaultMaxAttempts,
	maxElapsed:  defaultMaxElapsed,
	backoff:     backoff.AdditiveJitter(backoff.ExponentialFactor(defaultFirstBackoff, defaultMaxBackoff, defaultBackoffFactor))(),
	bufferLimit: defaultBufferLimit,
	budget:      true,
	resume:      true,
}

// derivePolicy returns p with opts applied. It does not change p.
func (p *policy) derivePolicy(opts []Option) *policy {
	if len(opts) == 0 {
		return p
	}
	derived := new(*p)
	derived.applyOptions(opts)
	return derived
}

func (p *policy) applyOptions(opts []Option) {
	for _, opt := range opts {
		if opt != nil {
			opt(p)
		}
	}
}

// applyWhenRules applies the options of each rule in p that matches req, and removes the rules from p.
func (p *policy) applyWhenRules(req *http.Request) {
	rules := p.whenRules
	p.whenRules = nil
	rules.visitOldestFirst(0, func(rule whenRule) {
		if rule.match(req) {
			p.applyOptions(rule.opts)
			p.applyWhenRules(req)
		}
	})
}

// mayRetrySuccess reports whether a response below 400 must be shown to the retry rule.
func (p *policy) mayRetrySuccess() bool { return p.retryIf != nil || p.retryStatuses != nil }

// mayRejectAttempts reports whether anything but the budget can refuse a retry its permit.
func (p *policy) mayRejectAttempts() bool { return p.pace || p.circuitBreaker || p.limitConcurrency }
