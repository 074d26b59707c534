package health

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/hoststate"
)

// A Registry holds the health of origins.
type Registry interface {
	// FindOrigin returns nil if nothing is known against the origin.
	FindOrigin(key hoststate.Key) *Origin
}

// A Picker chooses the origin of each attempt of one call. It starts at the primary
// origin, which is the one in the request's URL, and goes round its group in order.
// It is for one goroutine.
type Picker struct {
	primary Endpoint
	group   *Group // nil if the call has only the primary origin
	// offset is how far round the group from the primary the last choice is. It may pass a full round.
	offset    int
	started   bool
	planned   bool                        // the next attempt goes to the origin at offset
	notBefore map[hoststate.Key]time.Time // when the delays that this call received end
}

// Init starts a call to primary. Group is the one that holds it, or nil.
func (p *Picker) Init(primary Endpoint, group *Group) {
	*p = Picker{}
	p.primary = primary
	if group == nil {
		return
	}
	primaryIndex := group.findIndex(primary.Key)
	for _, other := range group.endpoints {
		if other.Index != primaryIndex && !IsDowngrade(primary.Key.Scheme, other.Key.Scheme) {
			p.group = group
			p.primary.Index = primaryIndex
			return
		}
	}
}

// HasOtherOrigins reports whether the call may use an origin other than its primary.
func (p *Picker) HasOtherOrigins() bool { return p.group != nil }

// GetPrimary returns the origin in the request's URL.
func (p *Picker) GetPrimary() *Endpoint { return &p.primary }

// GetGroupKey returns the key under which the origins of a group share a budget and a
// latency record. It is that of the group's first origin, or else of the primary.
func (p *Picker) GetGroupKey() hoststate.Key {
	if p.group == nil {
		return p.primary.Key
	}
	return p.group.endpoints[0].Key
}

// PickEndpoint returns the origin of the next attempt: the next in order that is
// Available, or else the one with the best status.
func (p *Picker) PickEndpoint(registry Registry, now time.Time, probe ProbePolicy) (Endpoint, Status) {
	if p.group == nil {
		return p.primary, registry.FindOrigin(p.primary.Key).AdmitCall(now, ReadProbe)
	}
	status := Available
	if !p.planned {
		from := p.offset
		if p.started {
			from++
		}
		p.offset, status = p.findBestOffset(registry, now, from, from+len(p.group.endpoints), probe)
	}
	p.started = true
	p.planned = false
	return p.getEndpoint(p.offset), status
}

// A RetryPlan says what the origins of a call allow after a failure.
type RetryPlan struct {
	// SkipsBackoff says that the retry needs no backoff, as when it goes to an Available
	// origin that the call has not tried.
	SkipsBackoff bool
	// After ShortestDelay, some origin's server-requested delay has ended. After
	// LongestDelay all have.
	ShortestDelay, LongestDelay time.Duration
}

// NewRetryPlan returns the plan of a retry that stays at an origin which asked for serverDelay.
func NewRetryPlan(serverDelay time.Duration) RetryPlan {
	return RetryPlan{ShortestDelay: serverDelay, LongestDelay: serverDelay}
}

// PickNextOrigin plans the retry of an attempt at failed, whose server asked for serverDelay.
func (p *Picker) PickNextOrigin(registry Registry, now time.Time, failed *Endpoint, serverDelay time.Duration) RetryPlan {
	if p.group == nil {
		return NewRetryPlan(serverDelay)
	}
	p.RecordDelay(now, failed.Key, serverDelay)
	offset, status := p.findBestOffset(registry, now, p.offset+1, len(p.group.endpoints), NoProbe)
	p.planned = status == Available
	if p.planned {
		p.offset = offset
		return RetryPlan{SkipsBackoff: true}
	}
	plan := RetryPlan{ShortestDelay: clock.Forever}
	for offset := range p.group.endpoints {
		if p.isPermitted(offset) {
			delay := p.GetPendingDelay(now, p.getEndpoint(offset).Key)
			plan.ShortestDelay = min(plan.ShortestDelay, delay)
			plan.LongestDelay = max(plan.LongestDelay, delay)
		}
	}
	return plan
}

// RecordDelay keeps this call from the origin of its group that has key, for delay.
func (p *Picker) RecordDelay(now time.Time, key hoststate.Key, delay time.Duration) {
	if p.group == nil || delay <= p.GetPendingDelay(now, key) {
		return
	}
	if p.notBefore == nil {
		p.notBefore = map[hoststate.Key]time.Time{}
	}
	p.notBefore[key] = now.Add(delay)
}

// GetPendingDelay returns what is left of the delay that [Picker.RecordDelay] was given for key.
func (p *Picker) GetPendingDelay(now time.Time, key hoststate.Key) time.Duration {
	return max(p.notBefore[key].Sub(now), 0)
}

// PreferLastSuccess makes the next search start at the origin that succeeded most recently,
// if one has, and unless the next origin is planned.
func (p *Picker) PreferLastSuccess(registry Registry) {
	if p.group == nil || p.planned {
		return
	}
	var latest time.Time
	for offset := range p.group.endpoints {
		successTime := registry.FindOrigin(p.getEndpoint(offset).Key).GetLastSuccessTime()
		if successTime.After(latest) {
			latest = successTime
			p.offset = offset + len(p.group.endpoints) - 1
		}
	}
}

// AreAllOriginsDown reports whether every origin that the call may use is down.
func (p *Picker) AreAllOriginsDown(registry Registry) bool {
	for key := range p.iteratePermittedKeys {
		if !registry.FindOrigin(key).IsDown() {
			return false
		}
	}
	return true
}

// GetOutageDuration returns for how long every origin that the call may use has only failed.
func (p *Picker) GetOutageDuration(registry Registry) time.Duration {
	shortest := clock.Forever
	for key := range p.iteratePermittedKeys {
		shortest = min(shortest, registry.FindOrigin(key).GetOutageDuration())
	}
	return shortest
}

func (p *Picker) iteratePermittedKeys(yield func(hoststate.Key) bool) {
	if p.group == nil {
		yield(p.primary.Key)
		return
	}
	for offset := range p.group.endpoints {
		if p.isPermitted(offset) && !yield(p.getEndpoint(offset).Key) {
			return
		}
	}
}

// PinOrigin plans the next attempt for the origin at index, and returns that origin.
// An index that the call may not use means the primary.
func (p *Picker) PinOrigin(index int) Endpoint {
	if p.group == nil {
		return p.primary
	}
	originCount := len(p.group.endpoints)
	p.offset = (index + originCount - p.primary.Index) % originCount
	if index < 0 || !p.isPermitted(p.offset) {
		p.offset = 0
	}
	p.planned = true
	return p.getEndpoint(p.offset)
}

// findBestOffset returns the first offset in [from, end) with the best status. An origin
// that has asked this call to wait ranks last. The status is unusable if there is no offset.
func (p *Picker) findBestOffset(registry Registry, now time.Time, from, end int, probe ProbePolicy) (best int, bestStatus Status) {
	bestStatus = unusable
	for offset := from; offset < end && bestStatus != Available; offset++ {
		if !p.isPermitted(offset) {
			continue
		}
		status := delayedForCall
		if key := p.getEndpoint(offset).Key; p.GetPendingDelay(now, key) == 0 {
			status = registry.FindOrigin(key).AdmitCall(now, probe)
		}
		if status < bestStatus {
			best, bestStatus = offset, status
		}
	}
	return best, bestStatus
}

func (p *Picker) getEndpoint(offset int) Endpoint {
	index := (p.primary.Index + offset) % len(p.group.endpoints)
	if index == p.primary.Index {
		return p.primary
	}
	return p.group.endpoints[index]
}

func (p *Picker) isPermitted(offset int) bool {
	return !IsDowngrade(p.primary.Key.Scheme, p.getEndpoint(offset).Key.Scheme)
}
