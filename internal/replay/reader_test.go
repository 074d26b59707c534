package replay

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/clock"
)

func TestAttemptReader_Trailers_AreCopiedOnlyAtEOF(t *testing.T) {
	t.Parallel()
	trailers := trailerLink{from: http.Header{"Sum": {"42"}}, to: http.Header{"Sum": nil}}
	reader := newAttemptReader(newReadOnceBody("ab"), trailers)
	_, _ = reader.Read(make([]byte, 2))
	assert.Empty(t, trailers.to.Get("Sum"))
	_, _ = io.ReadAll(reader)
	assert.Equal(t, "42", trailers.to.Get("Sum"))
}

func TestAttemptReader_ContextEnds_BlockedReadFails(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		blocked, _ := io.Pipe()
		reader := newAttemptReader(blocked, trailerLink{})
		reader.closeOnCancel(ctx)
		_, err := reader.Read(make([]byte, 1))
		assert.Equal(t, errAttemptEnded, err)
		assert.NoError(t, reader.getReadError(), "the caller's reader did not fail")
	})
}

func TestAttemptReader_WaitForRead(t *testing.T) {
	t.Parallel()
	for readDuration, expected := range map[time.Duration]error{lateReadTimeout / 2: nil, 3 * lateReadTimeout: ErrNotReplayable} {
		synctest.Test(t, func(t *testing.T) {
			blocked, writer := io.Pipe()
			time.AfterFunc(readDuration, func() { _ = writer.Close() })
			reader := newAttemptReader(blocked, trailerLink{})
			go func() { _, _ = io.ReadAll(reader) }()
			synctest.Wait()
			assert.Equal(t, expected, reader.waitForRead(clock.Caller{Context: t.Context()}))
			time.Sleep(readDuration)
		})
	}
}
