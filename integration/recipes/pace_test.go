package recipes_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

func TestOpenAICallIsNotSentIntoASpentLimit(t *testing.T) {
	s := serveTLS(t, reply(200, "{}",
		"X-Ratelimit-Limit-Requests: 1", "X-Ratelimit-Remaining-Requests: 0", "X-Ratelimit-Reset-Requests: 30m"))
	client := openAI(s)
	_, err := client.Chat.Completions.New(newFastContext(t), question)
	require.NoError(t, err)

	_, err = client.Chat.Completions.New(newFastContext(t, retryhttp.MaxElapsed(time.Second)), question) // less than the first probe's delay

	var gaveUp *retryhttp.Error
	require.ErrorAs(t, err, &gaveUp)
	assert.Equal(t, 1, s.count())
}

func TestGitHubSpentSearchQuotaHoldsOnlySearches(t *testing.T) {
	const untilReset = 3 * time.Second
	s := serve(t, reply(200, "{}", "X-RateLimit-Limit: 30", "X-RateLimit-Remaining: 0", "X-RateLimit-Resource: search",
		fmt.Sprint("X-RateLimit-Reset: ", time.Now().Add(untilReset).Unix())), reply(200, "{}", "X-RateLimit-Resource: core"))
	client := gitHub(t, s)
	_, _, err := client.Search.Issues(newFastContext(t), "flaky", nil)
	require.NoError(t, err)
	var readEvents, searchEvents events

	_, _, readErr := client.Issues.Get(newFastContext(t, readEvents.option()), "owner", "repo", 1)
	_, _, searchErr := client.Search.Issues(newFastContext(t, searchEvents.option()), "flaky", nil)

	assert.NoError(t, readErr)
	assert.Empty(t, readEvents.list())
	assert.NoError(t, searchErr)
	assert.Equal(t, retryhttp.ReasonPace, searchEvents.only(t).Reason)
}

func TestGitHubCallAfterTheLastOfAQuotaWaitsForTheReset(t *testing.T) {
	t.Parallel()
	reset := time.Now().Add(2 * time.Second).Truncate(time.Second)
	s := serve(t, reply(200, "{}", "X-RateLimit-Limit: 5000", "X-RateLimit-Remaining: 0", fmt.Sprint("X-RateLimit-Reset: ", reset.Unix())))
	service := issues(t, s)

	for range 2 {
		_, _, err := service.Get(newFastContext(t), "owner", "repo", 1)
		require.NoError(t, err)
	}

	assert.False(t, s.times()[1].Before(reset))
}

func TestOpenAIEmptyAccountHoldsNoCall(t *testing.T) {
	client := openAI(serveTLS(t, openAIError(429, "insufficient_quota")))

	for range 20 {
		var log events
		_, err := client.Chat.Completions.New(newFastContext(t, log.option()), question)

		require.Error(t, err)
		require.Equal(t, retryhttp.ReasonNotTransient, log.only(t).Reason)
	}
}
