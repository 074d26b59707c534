package retryhttp

import (
	"bytes"
	"context"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/readahead"
	"github.com/retryhttp/retryhttp/internal/replay"
)

// The defaults of BufferLimit, without and with SpillTo.
const defaultBufferLimit, defaultSpillLimit = 8 << 20, 16 << 30

// Peek returns up to the first n bytes of the response body, 64 KiB at most, and leaves all
// of it for the caller to read. It returns what has arrived after half a second, and nil if
// there is no response. A gzip or deflate body is decoded. It is for the rules that options take.
//
// If a successful response breaks during a peek, the attempt has failed with that error.
// A write that is not safe to repeat keeps its response instead.
func (a Attempt) Peek(n int) []byte {
	start, _ := readahead.Peek(a.getCaller(), a.Response, n)
	return bytes.Clone(start)
}

// PeekWithTimeout is [Attempt.Peek] for a stream whose first event may be slow. It waits up
// to timeout for the body to start, or until the request's context ends.
func (a Attempt) PeekWithTimeout(n int, timeout time.Duration) []byte {
	start, _ := readahead.PeekWithTimeout(a.getCaller(), a.Response, n, timeout)
	return bytes.Clone(start)
}

func (a Attempt) getCaller() clock.Caller {
	if a.Request == nil {
		return clock.Caller{Context: context.Background()}
	}
	return clock.NewCaller(a.Request)
}

// getRecordingLimits says how much of a read-once request body to keep. SingleAttempt says
// that the call makes one attempt whatever the policy is.
func (p *policy) getRecordingLimits(singleAttempt bool) replay.Limits {
	switch {
	case singleAttempt || p.maxAttempts <= 1:
		return replay.Limits{}
	case p.spillDirectory == nil:
		return replay.Limits{Bytes: p.bufferLimit, Capped: p.bufferLimit <= defaultBufferLimit}
	case p.bufferLimitSet:
		return replay.Limits{Bytes: p.bufferLimit, Spill: true, Dir: *p.spillDirectory}
	default:
		return replay.Limits{Bytes: defaultSpillLimit, Spill: true, Dir: *p.spillDirectory}
	}
}
