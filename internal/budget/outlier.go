package budget

import (
	"hash/maphash"
	"maps"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

const (
	// maxFingerprints bounds the work for one request. Its URL may use half of them.
	maxFingerprints = 32
	// outlierFailures with no success among them, while other requests succeed, make an outlier.
	outlierFailures = 5
	// Only the first attempts of a call count, so that one call cannot create an outlier.
	maxCountedAttempts = 2
	// Past minPruneCount groups, those with less than one failure for each pruneDivisor groups are removed.
	minPruneCount, pruneDivisor = 1024, 100
	// recentRouteCount is how many routes that succeeded are remembered.
	recentRouteCount = 8
)

// A fingerprint is the hash of something that requests may share, and that may be why
// they fail: a header, such as a credential, or a part of the URL.
type fingerprint uint64

var fingerprintSeed = maphash.MakeSeed()

// computeFingerprints lists the fingerprints of req. The first is that of its route:
// its path and credential.
func computeFingerprints(req *http.Request) []fingerprint {
	fingerprints := make([]fingerprint, 0, maxFingerprints)
	addFingerprint := func(kind, value string) {
		if len(fingerprints) < maxFingerprints {
			fingerprints = append(fingerprints, fingerprint(maphash.Comparable(fingerprintSeed, [2]string{kind, value})))
		}
	}
	if req.URL != nil {
		route := maphash.String(fingerprintSeed, req.URL.Path) ^ httpmsg.HashCredentials(req)
		fingerprints = append(fingerprints, fingerprint(route))
		addFingerprint(":file", path.Base(req.URL.Path))
		addFingerprint(":query", req.URL.RawQuery)
		for prefix := req.URL.Path; len(prefix) > 1 && len(fingerprints) < maxFingerprints/2; {
			addFingerprint(req.Method, prefix)
			prefix = prefix[:max(strings.LastIndexByte(prefix, '/'), 0)]
		}
	}
	for name := range req.Header {
		addFingerprint(name, req.Header.Get(name))
	}
	return fingerprints
}

// A failureGroup is the requests with one fingerprint, since they last succeeded.
type failureGroup struct {
	failureCount     int
	hostSuccessCount uint64 // when the first of them failed
	isOutlier        bool   // they keep failing while other requests succeed
	firstFailure     time.Time
	lastAttempt      time.Time
	queue            queue // where the calls of an outlier wait, without tokens
}

// An outlierDetector finds the kinds of request that fail on a host that otherwise works.
type outlierDetector struct {
	groups       map[fingerprint]*failureGroup
	successCount uint64
	recentRoutes [recentRouteCount]fingerprint // that succeeded; a direct-mapped cache
	prunedCount  int                           // of groups, after the last pruning
}

// recordFailure counts the failure of the attempt with the given number. It reports
// whether any of its fingerprints had failed before, with no success since.
func (d *outlierDetector) recordFailure(now time.Time, fingerprints []fingerprint, number int) (failedBefore bool) {
	if d.groups == nil && fingerprints != nil {
		d.groups = map[fingerprint]*failureGroup{}
	}
	d.pruneGroups()
	for _, key := range fingerprints {
		group, found := d.groups[key]
		if found {
			failedBefore = true
		} else {
			group = &failureGroup{firstFailure: now, hostSuccessCount: d.successCount}
			d.groups[key] = group
		}
		if number <= maxCountedAttempts {
			group.failureCount++
		}
		group.lastAttempt = now
		group.isOutlier = group.failureCount >= outlierFailures && d.successCount > group.hostSuccessCount
	}
	return failedBefore
}

func (d *outlierDetector) pruneGroups() {
	groupCount := len(d.groups)
	if groupCount <= minPruneCount+2*d.prunedCount {
		return
	}
	maps.DeleteFunc(d.groups, func(_ fingerprint, group *failureGroup) bool {
		return group.queue.Len() == 0 && group.failureCount < groupCount/pruneDivisor
	})
	d.prunedCount = len(d.groups)
}

// recordSuccess removes the groups of fingerprints, and returns those in which calls wait.
func (d *outlierDetector) recordSuccess(fingerprints []fingerprint) (cleared []*failureGroup) {
	d.successCount++
	if len(fingerprints) > 0 {
		d.recentRoutes[fingerprints[0]%recentRouteCount] = fingerprints[0]
	}
	for _, key := range fingerprints {
		if group := d.groups[key]; group != nil && group.queue.Len() > 0 {
			cleared = append(cleared, group)
		}
		delete(d.groups, key)
	}
	return cleared
}

// findOutlier returns the outlier among fingerprints that has failed most, or nil.
func (d *outlierDetector) findOutlier(fingerprints []fingerprint) (worst *failureGroup) {
	for _, key := range fingerprints {
		group := d.groups[key]
		if group != nil && group.isOutlier && (worst == nil || group.failureCount > worst.failureCount) {
			worst = group
		}
	}
	return worst
}

// hasSameRouteSucceeded reports whether a request with the same path and credential has succeeded after since.
func (d *outlierDetector) hasSameRouteSucceeded(fingerprints []fingerprint, since time.Time) bool {
	if len(fingerprints) == 0 {
		return false
	}
	route := fingerprints[0]
	group := d.groups[route]
	return d.recentRoutes[route%recentRouteCount] == route && (group == nil || group.firstFailure.After(since))
}
