package recipes_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

var question = openai.ChatCompletionNewParams{
	Model:    "test-model",
	Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("ping")},
}

func openAI(s *server, opts ...option.RequestOption) *openai.Client {
	return new(recipes.OpenAI(append(opts, option.WithBaseURL(s.URL), option.WithAPIKey("fake"))...))
}

func openAIError(status int, code string, headers ...string) http.HandlerFunc {
	return reply(status, fmt.Sprintf(`{"error":{"message":"no","type":%[1]q,"code":%[1]q}}`, code), headers...)
}

func chunk(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	flush(w, fmt.Sprintf("data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", text))
}

func TestOpenAIChatGetsThrough429And500(t *testing.T) {
	s := serveTLS(t,
		openAIError(429, "rate_limit_exceeded", "Retry-After-Ms: 150"),
		openAIError(500, "server_error"),
		reply(200, `{"choices":[{"message":{"content":"pong"}}]}`))

	response, err := openAI(s).Chat.Completions.New(newFastContext(t), question)

	require.NoError(t, err)
	assert.Equal(t, "pong", response.Choices[0].Message.Content)
	assert.Contains(t, s.bodies()[0], "ping")
	require.Equal(t, times(3, s.bodies()[0]), s.bodies())
	assert.GreaterOrEqual(t, s.times()[1].Sub(s.times()[0]), 150*time.Millisecond)
}

func TestOpenAIReplyThatIsCutIsAskedForAgain(t *testing.T) {
	s := serveTLS(t, cut(10, reply(200, `{"id":"the first"}`)), reply(200, `{"id":"another"}`))

	response, err := openAI(s).Chat.Completions.New(newFastContext(t), question)

	require.NoError(t, err)
	assert.Equal(t, "another", response.ID)
}

func TestOpenAIGivesUpWithItsOwnError(t *testing.T) {
	for _, tc := range []struct {
		name, code       string
		status, requests int
		headers          []string
		policy           retryhttp.Option
		sdk              []option.RequestOption
	}{
		{name: "outage", status: 500, code: "server_error", requests: defaultAttempts},
		{name: "empty account", status: 429, code: "insufficient_quota", requests: 1},
		{name: "told not to retry", status: 500, code: "server_error", requests: 1, headers: []string{"X-Should-Retry: false"}},
		{name: "call marked as a write", status: 500, code: "server_error", requests: 1, policy: retryhttp.Idempotent(false)},
		{
			name: "the SDK's retries turned back on", status: 500, code: "server_error", requests: 3 * defaultAttempts,
			headers: []string{"Retry-After-Ms: 1"}, sdk: []option.RequestOption{option.WithMaxRetries(2)},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := serveTLS(t, openAIError(tc.status, tc.code, tc.headers...))

			_, err := openAI(s, tc.sdk...).Chat.Completions.New(newFastContext(t, tc.policy), question)

			var typed *openai.Error
			require.ErrorAs(t, err, &typed)
			assert.Equal(t, tc.status, typed.StatusCode)
			assert.Equal(t, tc.code, typed.Code)
			assert.Equal(t, tc.requests, s.count())
		})
	}
}

func TestOpenAIStreamIsRetriedAndThenNotHeldBack(t *testing.T) {
	received, acknowledge := context.WithCancel(t.Context())
	defer acknowledge()
	s := serveTLS(t, openAIError(500, "server_error"), func(w http.ResponseWriter, _ *http.Request) {
		chunk(w, "po")
		<-received.Done()
		chunk(w, "ng")
		flush(w, "data: [DONE]\n\n")
	})

	stream := openAI(s).Chat.Completions.NewStreaming(newFastContext(t), question)
	defer stream.Close()
	var chunks []string
	for stream.Next() {
		chunks = append(chunks, stream.Current().Choices[0].Delta.Content)
		acknowledge()
	}

	require.NoError(t, stream.Err())
	assert.Equal(t, []string{"po", "ng"}, chunks)
	assert.Equal(t, 2, s.count())
}

func TestOpenAIStreamThatBreaksIsNotStartedOver(t *testing.T) {
	s := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		record(r)
		chunk(w, "po")
		panic(http.ErrAbortHandler)
	})

	stream := openAI(s).Chat.Completions.NewStreaming(newFastContext(t), question)
	defer stream.Close()

	require.True(t, stream.Next())
	assert.False(t, stream.Next())
	assert.ErrorIs(t, stream.Err(), io.ErrUnexpectedEOF)
	assert.Equal(t, 1, s.count())
}

func TestOpenAIUploadIsReplayedWhole(t *testing.T) {
	s := serveTLS(t, openAIError(500, "server_error", fresh), drop, reply(200, `{"id":"file-1"}`))
	content := strings.Repeat("line\n", 10_000)

	file, err := openAI(s).Files.New(newFastContext(t), openai.FileNewParams{File: strings.NewReader(content), Purpose: "batch"})

	require.NoError(t, err)
	assert.Equal(t, "file-1", file.ID)
	assert.Contains(t, s.bodies()[0], content)
	assert.Equal(t, times(3, s.bodies()[0]), s.bodies())
}
