package defaulttransport

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/hoststate"
)

const (
	// failureTTL is how long a failed address is dialed last. It outlasts a call's default backoff.
	failureTTL = 30 * time.Second
	// preferredDialTimeout limits the dials of all preferred addresses together. It is short
	// because one may drop packets, as with broken IPv6, while the usual one still connects.
	preferredDialTimeout = 300 * time.Millisecond
	// lookupTimeout is short because the dialer may have a resolver of its own, and must
	// then not wait long for the system's.
	lookupTimeout = 2 * time.Second
)

type dialFunc = func(ctx context.Context, network, hostPort string) (net.Conn, error)

// An addressTable holds, for each host and port, when each of its addresses last failed.
// It is safe for concurrent use, and its zero value is ready.
type addressTable struct {
	hosts hoststate.Table[*hostFailures]
}

// hostFailures implements [hoststate.State].
type hostFailures struct {
	mu           sync.Mutex
	failureTimes map[netip.Addr]time.Time
	// misconfigured holds those of its addresses that had a bad certificate or another protocol.
	misconfigured map[netip.Addr]bool
}

func newHostFailures() *hostFailures {
	return &hostFailures{failureTimes: make(map[netip.Addr]time.Time), misconfigured: make(map[netip.Addr]bool)}
}

func (*hostFailures) IsInUse() bool                  { return false }
func (*hostFailures) HasPendingReset(time.Time) bool { return false }

func (h *hostFailures) removeExpiredLocked(now time.Time) {
	maps.DeleteFunc(h.failureTimes, func(_ netip.Addr, failureTime time.Time) bool { return now.Sub(failureTime) > failureTTL })
	maps.DeleteFunc(h.misconfigured, func(address netip.Addr, _ bool) bool { return h.failureTimes[address].IsZero() })
}

// newDialKey leaves the scheme out, because a dialer is not told it.
func newDialKey(hostPort string) hoststate.Key { return hoststate.Key{Host: strings.ToLower(hostPort)} }

// recordFailure ignores an invalid address.
func (t *addressTable) recordFailure(hostPort string, address netip.Addr, failureTime time.Time) {
	if !address.IsValid() {
		return
	}
	host := t.hosts.GetOrCreate(newDialKey(hostPort), failureTime, newHostFailures)
	host.mu.Lock()
	defer host.mu.Unlock()
	host.removeExpiredLocked(failureTime)
	host.failureTimes[address] = failureTime
}

// markMisconfigured keeps address from being preferred until its recorded failure expires.
func (t *addressTable) markMisconfigured(hostPort string, address netip.Addr) {
	if host := t.hosts.Find(newDialKey(hostPort)); host != nil {
		host.mu.Lock()
		defer host.mu.Unlock()
		host.misconfigured[address] = true
	}
}

func (t *addressTable) isMisconfigured(hostPort string, address netip.Addr) bool {
	host := t.hosts.Find(newDialKey(hostPort))
	if host == nil {
		return false
	}
	host.mu.Lock()
	defer host.mu.Unlock()
	return host.misconfigured[address]
}

// getFailureTimes returns a copy of the failures of hostPort that have not expired.
func (t *addressTable) getFailureTimes(hostPort string, now time.Time) map[netip.Addr]time.Time {
	host := t.hosts.Find(newDialKey(hostPort))
	if host == nil {
		return nil
	}
	host.mu.Lock()
	defer host.mu.Unlock()
	host.removeExpiredLocked(now)
	return maps.Clone(host.failureTimes)
}

// wrapDialer returns a dialer that tries the preferred addresses of a host first, and
// then dials its name as usual. It fills in the dialRecord of its context.
func (t *addressTable) wrapDialer(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, hostPort string) (conn net.Conn, err error) {
		conn = t.dialPreferred(ctx, dial, network, hostPort)
		isPreferred := conn != nil
		if !isPreferred {
			conn, err = dial(ctx, network, hostPort)
		}
		record, isRecorded := ctx.Value(dialRecordKey{}).(*dialRecord)
		if isRecorded && err == nil && conn != nil {
			record.Store(&dialedAddress{hostPort, getRemoteIP(conn), isPreferred})
		}
		return conn, err
	}
}

// dialPreferred tries the addresses that have not failed, and then those that failed
// longest ago, but never the one that failed last or a misconfigured one. It returns nil
// if none connects, or if hostPort has no recent failure.
func (t *addressTable) dialPreferred(ctx context.Context, dial dialFunc, network, hostPort string) net.Conn {
	failureTimes := t.getFailureTimes(hostPort, time.Now())
	if len(failureTimes) == 0 {
		return nil
	}
	host, port, _ := net.SplitHostPort(hostPort)
	addresses := lookUpAddresses(ctx, host)
	if len(addresses) == 0 {
		return nil
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return failureTimes[a].Compare(failureTimes[b]) })
	lastIndex := len(addresses) - 1
	latestFailure := failureTimes[addresses[lastIndex]]
	if latestFailure.IsZero() {
		return nil // none of these has failed, so dial resolves the name in another way
	}

	ctx, cancel := context.WithTimeout(ctx, preferredDialTimeout)
	defer cancel()
	for _, address := range addresses[:lastIndex] {
		if t.isMisconfigured(hostPort, address) {
			continue
		}
		conn, err := dial(ctx, network, net.JoinHostPort(address.String(), port))
		if err == nil {
			return conn
		}
		// The address may only be slow, so it is sorted last without extending the TTL.
		t.recordFailure(hostPort, address, latestFailure.Add(time.Nanosecond))
		if ctx.Err() != nil {
			break
		}
	}
	return nil
}

// lookUpAddresses returns nil if the lookup fails.
func lookUpAddresses(ctx context.Context, host string) []netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for index, address := range addresses {
		addresses[index] = address.Unmap()
	}
	return addresses
}

// getRemoteIP returns the invalid address if conn is not a TCP connection.
func getRemoteIP(conn net.Conn) netip.Addr {
	tcpAddress, _ := conn.RemoteAddr().(*net.TCPAddr)
	return tcpAddress.AddrPort().Addr().Unmap()
}

// A dialRecord holds the address of the latest connection that was dialed for one
// request, or nil. httptrace reports a connection only after its TLS handshake.
type dialRecord = atomic.Pointer[dialedAddress]

type dialedAddress struct {
	hostPort    string
	address     netip.Addr
	isPreferred bool // dialPreferred chose it
}

type dialRecordKey struct{}

func withDialRecord(ctx context.Context) (context.Context, *dialRecord) {
	record := new(dialRecord)
	return context.WithValue(ctx, dialRecordKey{}, record), record
}

// recordDialFailure records err as a failure of the address in record, if it has one, and
// returns the request's error. A misconfigured address that dialPreferred chose must not end
// the call, since the original transport may never have dialed it.
func (t *addressTable) recordDialFailure(record *dialRecord, err error) error {
	dialed := record.Load()
	if dialed == nil {
		return err
	}
	t.recordFailure(dialed.hostPort, dialed.address, time.Now())
	if !classify.IsBadOrigin(err) {
		return err
	}
	t.markMisconfigured(dialed.hostPort, dialed.address)
	if dialed.isPreferred {
		return classify.MarkAddressSpecific(err)
	}
	return err
}
