package recipes_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

const secondaryLimit = `{"message":"You have exceeded a secondary rate limit.","documentation_url":"/rest#about-secondary-rate-limits"}`

var newIssue = github.CreateIssueRequest{Title: "Flaky"}

func gitHub(t *testing.T, s *server) *github.Client {
	client, err := recipes.GitHub(github.WithURLs(new(s.URL+"/"), new(s.URL+"/")), github.WithAuthToken("fake"))
	require.NoError(t, err)
	return client
}

func issues(t *testing.T, s *server) *github.IssuesService { return gitHub(t, s).Issues }

func respondWithSpentQuota(resetIn time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		now := time.Now()
		reply(403, `{"message":"API rate limit exceeded"}`, "Date: "+now.UTC().Format(http.TimeFormat),
			"X-RateLimit-Remaining: 0", fmt.Sprint("X-RateLimit-Reset: ", now.Add(resetIn).Unix()))(w, r)
	}
}

func TestGitHubErrorsKeepTheirType(t *testing.T) {
	for status, requests := range map[int]int{502: defaultAttempts, 403: 1, 404: 1, 422: 1} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			s := serve(t, reply(status, `{"message":"the reason"}`, "X-RateLimit-Remaining: 4999"))

			_, _, err := issues(t, s).Get(newFastContext(t), "owner", "repo", 1)

			var typed *github.ErrorResponse
			require.ErrorAs(t, err, &typed)
			assert.Equal(t, "the reason", typed.Message)
			assert.Equal(t, status, typed.Response.StatusCode)
			assert.Equal(t, requests, s.count())
		})
	}
}

func TestGitHubCreateWaitsOutA403Limit(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]http.HandlerFunc{
		"primary":   respondWithSpentQuota(time.Second),
		"secondary": reply(403, secondaryLimit, "Retry-After: 1"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, limit, reply(201, `{"number":7}`))

			issue, _, err := issues(t, s).Create(newFastContext(t), "owner", "repo", newIssue)

			require.NoError(t, err)
			assert.Equal(t, 7, issue.GetNumber())
			require.Equal(t, times(2, `{"title":"Flaky"}`+"\n"), s.bodies())
			assert.Equal(t, times(2, "Bearer fake"), s.headers("Authorization"))
			assert.GreaterOrEqual(t, s.times()[1].Sub(s.times()[0]), time.Second)
		})
	}
}

func TestGitHubLimitKnownOnlyByItsBodyAsksForAMinute(t *testing.T) {
	s := serve(t, reply(403, secondaryLimit))
	var log events

	_, _, err := issues(t, s).Get(newFastContext(t, log.option()), "owner", "repo", 1)

	var typed *github.AbuseRateLimitError
	require.ErrorAs(t, err, &typed)
	assert.Equal(t, retryhttp.ReasonDeadline, log.only(t).Reason)
	assert.Equal(t, time.Minute, log.only(t).Delay)
	assert.Equal(t, 1, s.count())
}

func TestGitHub_ResetIsPastTheLimits_EndsTheCallAndDoesNotSendTheNext(t *testing.T) {
	const beforeFirstProbe = time.Second
	for reason, limit := range map[retryhttp.Reason]struct{ timeout, maxElapsed time.Duration }{
		retryhttp.ReasonDeadline:   {beforeFirstProbe, time.Hour},
		retryhttp.ReasonMaxElapsed: {time.Hour, beforeFirstProbe},
	} {
		s := serve(t, respondWithSpentQuota(30*time.Minute))
		service := issues(t, s)
		var log events
		ctx, cancel := context.WithTimeout(retryhttp.WithPolicy(t.Context(), retryhttp.MaxElapsed(limit.maxElapsed)), limit.timeout)
		defer cancel()

		_, _, first := service.Get(retryhttp.WithPolicy(ctx, log.option()), "owner", "repo", 1)
		_, _, next := service.Get(ctx, "owner", "repo", 1)

		var typed *github.RateLimitError
		assert.ErrorAs(t, first, &typed)
		assert.Equal(t, reason, log.list()[len(log.list())-1].Reason)
		var gaveUp *retryhttp.Error
		assert.ErrorAs(t, next, &gaveUp)
		assert.Equal(t, 1, s.count())
	}
}

func TestGitHubCreateIsNotDuplicated(t *testing.T) {
	for name, afterCreating := range map[string]http.HandlerFunc{
		"502":        reply(502, `{"message":"Server Error"}`),
		"503":        reply(503, `{"message":"Service Unavailable"}`),
		"lost reply": drop,
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, afterCreating, reply(201, `{"number":8}`))
			var log events

			_, _, err := issues(t, s).Create(newFastContext(t, log.option()), "owner", "repo", newIssue)

			require.Error(t, err)
			assert.Equal(t, retryhttp.ReasonNotIdempotent, log.only(t).Reason)
			assert.Equal(t, 1, s.count())
		})
	}
}
