package latency

import (
	"math"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	// Bucket i ends at minLatency*bucketGrowth^i: from 50 µs to 15 min, in 10% steps.
	bucketCount, minLatency, bucketGrowth = 176, 50 * time.Microsecond, 1.1
	// At maxSamples all counts are halved, so that old latencies decay.
	maxSamples = 1000
)

// A histogram counts latencies in exponential buckets.
type histogram struct {
	sampleCount int
	counts      [bucketCount]uint16
}

func findBucket(latency time.Duration) int {
	if latency < minLatency {
		return 0
	}
	bucket := int(math.Log(float64(latency)/float64(minLatency))/math.Log(bucketGrowth)) + 1
	return min(bucket, bucketCount-1)
}

func (h *histogram) addSample(bucket int) {
	h.counts[bucket]++
	h.sampleCount++
	if h.sampleCount < maxSamples {
		return
	}
	h.sampleCount = 0
	for i := range h.counts {
		h.counts[i] /= 2
		h.sampleCount += int(h.counts[i])
	}
}

// estimateQuantile returns the end of the bucket that holds the quantile. H may be nil.
func (h *histogram) estimateQuantile(quantile float64) Estimate {
	if h == nil || h.sampleCount == 0 {
		return Estimate{}
	}
	bucket := 0
	cumulativeCount := int(h.counts[0])
	for float64(cumulativeCount) < quantile*float64(h.sampleCount) && bucket < bucketCount-1 {
		bucket++
		cumulativeCount += int(h.counts[bucket])
	}
	return Estimate{clock.Scale(minLatency, math.Pow(bucketGrowth, float64(bucket))), h.sampleCount}
}
