package recipes_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/integration/recipes"
)

var prompt = anthropic.MessageNewParams{
	Model:     "test-model",
	MaxTokens: 16,
	Messages:  []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("ping"))},
}

func anthropicMessages(s *server) *anthropic.MessageService {
	return new(recipes.Anthropic(option.WithoutEnvironmentDefaults(), option.WithBaseURL(s.URL), option.WithAPIKey("fake")).Messages)
}

func anthropicError(kind string) string {
	return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":"no"}}`, kind)
}

func errorEvent(kind string) string { return "event: error\ndata: " + anthropicError(kind) + "\n\n" }

func textEvent(text string) string {
	return fmt.Sprintf("event: content_block_delta\ndata: {\"type\":\"content_block_delta\",\"delta\":{\"type\":\"text_delta\",\"text\":%q}}\n\n", text)
}

func eventStream(text string) http.HandlerFunc {
	return reply(200, text, "Content-Type: text/event-stream")
}

func TestAnthropicMessageGetsThrough(t *testing.T) {
	s := serve(t,
		drop,
		cut(5, reply(200, `{"content":[]}`)),
		reply(529, anthropicError("overloaded_error")),
		reply(429, anthropicError("rate_limit_error")),
		reply(200, `{"content":[{"type":"text","text":"pong"}]}`))

	response, err := anthropicMessages(s).New(newFastContext(t), prompt)

	require.NoError(t, err)
	assert.Equal(t, "pong", response.Content[0].Text)
	assert.Contains(t, s.bodies()[0], "ping")
	assert.Equal(t, times(5, s.bodies()[0]), s.bodies())
}

func TestAnthropicGivesUpWithItsOwnError(t *testing.T) {
	for kind, tc := range map[string]struct{ status, requests int }{
		"overloaded_error":     {529, defaultAttempts},
		"authentication_error": {401, 1},
	} {
		t.Run(kind, func(t *testing.T) {
			s := serve(t, reply(tc.status, anthropicError(kind)))

			_, err := anthropicMessages(s).New(newFastContext(t), prompt)

			var typed *anthropic.Error
			require.ErrorAs(t, err, &typed)
			assert.EqualValues(t, kind, typed.Type())
			assert.Equal(t, tc.requests, s.count())
		})
	}
}

func TestAnthropicBatchIsNotCreatedTwice(t *testing.T) {
	s := serve(t, reply(429, anthropicError("rate_limit_error")), reply(500, anthropicError("api_error")), reply(200, "{}"))

	_, err := anthropicMessages(s).Batches.New(newFastContext(t), anthropic.MessageBatchNewParams{})

	var typed *anthropic.Error
	require.ErrorAs(t, err, &typed)
	assert.Equal(t, 500, typed.StatusCode)
	assert.Equal(t, 2, s.count())
}

func TestAnthropicStreamThatOpensOverloadedIsRetriedAndThenNotHeldBack(t *testing.T) {
	received, acknowledge := context.WithCancel(t.Context())
	defer acknowledge()
	s := serve(t, eventStream(errorEvent("overloaded_error")), func(w http.ResponseWriter, r *http.Request) {
		eventStream(textEvent("po"))(w, r)
		flush(w, "")
		<-received.Done()
		flush(w, textEvent("ng"))
	})

	stream := anthropicMessages(s).NewStreaming(newFastContext(t), prompt)
	defer stream.Close()
	var chunks []string
	for stream.Next() {
		chunks = append(chunks, stream.Current().Delta.Text)
		acknowledge()
	}

	require.NoError(t, stream.Err())
	assert.Equal(t, []string{"po", "ng"}, chunks)
	assert.Equal(t, 2, s.count())
}

func TestAnthropic_StreamFailsLateOrBreaksBeforeItsFirstEvent_IsRetried(t *testing.T) {
	const beyondPeek = 700 * time.Millisecond
	lateError := func(w http.ResponseWriter, r *http.Request) {
		eventStream("")(w, r)
		flush(w, "")
		time.Sleep(beyondPeek)
		flush(w, errorEvent("overloaded_error"))
	}
	s := serve(t, lateError, cut(10, eventStream(textEvent("lost"))), eventStream(textEvent("pong")))

	stream := anthropicMessages(s).NewStreaming(newFastContext(t), prompt)
	defer stream.Close()

	require.True(t, stream.Next(), stream.Err())
	assert.Equal(t, "pong", stream.Current().Delta.Text)
	assert.Equal(t, 3, s.count())
}

func TestAnthropicStreamEndsWithItsOwnError(t *testing.T) {
	for name, tc := range map[string]struct {
		text, kind string
		requests   int
	}{
		"always overloaded":     {"", "overloaded_error", defaultAttempts},
		"overloaded after text": {textEvent("po"), "overloaded_error", 1},
		"another error":         {"", "invalid_request_error", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, eventStream(tc.text+errorEvent(tc.kind)))

			stream := anthropicMessages(s).NewStreaming(newFastContext(t), prompt)
			defer stream.Close()
			assert.Equal(t, tc.text != "", stream.Next())
			assert.False(t, stream.Next())

			var typed *anthropic.Error
			require.ErrorAs(t, stream.Err(), &typed)
			assert.EqualValues(t, tc.kind, typed.Type())
			assert.Equal(t, tc.requests, s.count())
		})
	}
}
