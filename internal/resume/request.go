package resume

import (
	"context"
	"net/http"
	"slices"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// maxRedirects is the default limit of http.Client.
const maxRedirects = 10

// resumeRequest decides where the request for the next part goes, and whether it may
// have a Range header. A request without one is called a full request. It has exactly the
// caller's headers, which a signature may cover.
type resumeRequest struct {
	// template is the caller's request, or a hop of a renewed redirect chain.
	template *http.Request

	isRanged          bool // the last request built had a Range header of ours
	rangesDisabled    bool // a range has failed at the current origin
	needsFullResponse bool // no range is requested until a response has been accepted

	// visitedHops are the requests that http.Client sent, oldest first. It is nil until
	// a renewal starts.
	visitedHops   []*http.Request
	redirectCount int  // since the renewal started
	hasRenewed    bool // since the last delivery
}

// buildFull returns a request with the headers of the template.
func (r *resumeRequest) buildFull(ctx context.Context) *http.Request {
	r.isRanged = false
	return r.template.WithContext(ctx)
}

// buildRanged returns a request with the given Range and If-Range. IfRange may be empty.
func (r *resumeRequest) buildRanged(ctx context.Context, rangeHeader, ifRange string) *http.Request {
	r.isRanged = true
	req := r.template.WithContext(ctx)
	req.Header = req.Header.Clone()
	if req.Header == nil {
		req.Header = http.Header{}
	}
	// The caller's conditions applied to the first response.
	req.Header.Del("If-None-Match")
	req.Header.Del("If-Modified-Since")
	req.Header.Del("If-Range")
	req.Header.Set("Range", rangeHeader)
	if ifRange != "" {
		req.Header.Set("If-Range", ifRange)
	}
	return req
}

// startRenewal replaces a redirect target that may have expired, such as a presigned URL.
// It goes back along the redirects that led to last, as far as they are safe to repeat,
// and makes that hop the template. It reports false if there is no such hop, or if a
// renewal has already been tried since the last delivery.
func (r *resumeRequest) startRenewal(last *http.Request, fetcher Fetcher) bool {
	if r.hasRenewed {
		return false
	}
	hops := []*http.Request{last}
	for hop := last; hop.Response != nil && hop.Response.Request != nil && len(hops) <= maxRedirects; {
		hop = hop.Response.Request
		if hop.Method != last.Method || !httpmsg.IsResendable(hop) || !fetcher.IsSafeToRepeat(hop) {
			break
		}
		hops = append(hops, hop)
	}
	if len(hops) == 1 {
		return false
	}
	slices.Reverse(hops)
	r.template = hops[0]
	r.visitedHops = hops
	r.redirectCount = 0
	r.hasRenewed = true
	return true
}

// followRedirect makes location the template, and reports whether that is permitted.
//
// A transport cannot run the client's CheckRedirect. So location must have the scheme and
// host of a hop that the client visited, and it gets the headers of the last such hop.
func (r *resumeRequest) followRedirect(location string, fetcher Fetcher) bool {
	target, err := r.template.URL.Parse(location)
	if err != nil || location == "" || r.redirectCount == maxRedirects {
		return false
	}
	for _, hop := range slices.Backward(r.visitedHops) {
		if hop.URL.Scheme != target.Scheme || hop.URL.Host != target.Host {
			continue
		}
		r.template = hop.Clone(hop.Context())
		r.template.URL = target
		r.redirectCount++
		return fetcher.IsSafeToRepeat(r.template)
	}
	return false
}
