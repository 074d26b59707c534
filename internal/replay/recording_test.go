package replay

import (
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecording_Limits_BodyIsAlwaysSentWhole(t *testing.T) {
	t.Parallel()
	content := generateContent(2 * maxUnspilledSize)
	size := int64(len(content))
	directory := t.TempDir()
	for name, test := range map[string]struct {
		limits   Limits
		expected error
	}{
		"at the limit":        {Limits{Bytes: size}, nil},
		"a byte over":         {Limits{Bytes: size - 1}, ErrNotReplayable},
		"no limit set":        {Limits{}, ErrNotReplayable},
		"spilled":             {Limits{Bytes: size, Spill: true, Dir: directory}, nil},
		"a missing directory": {Limits{Bytes: size, Spill: true, Dir: filepath.Join(directory, "missing")}, ErrNotReplayable},
	} {
		call := beginCall(t, &http.Request{Body: newReadOnceBody(content)}, test.limits)
		sent, err := call.sendBytes(len(content) + 1)
		require.NoError(t, err)
		assert.True(t, sent == content, name)
		assert.Equal(t, test.expected, call.prepareRetry(), name)
	}
}

func TestRecording_AttemptEndsDuringAFetch_NextAttemptGetsItsBytes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		call := beginCall(t, &http.Request{Body: reader}, Limits{Bytes: 100})
		first := call.startAttempt()
		firstErr := make(chan error)
		go func() {
			_, err := io.ReadAll(first.Body)
			firstErr <- err
		}()
		_, _ = io.WriteString(writer, "early ")
		synctest.Wait()
		require.NoError(t, call.prepareRetry())
		assert.Equal(t, errAttemptEnded, <-firstErr)

		_, _ = io.WriteString(writer, "late")
		_ = writer.Close()
		sent, err := call.sendBytes(100)
		require.NoError(t, err)
		assert.Equal(t, "early late", sent)
	})
}

func TestRecording_CloseFails_AttemptAndRetryGetTheError(t *testing.T) {
	t.Parallel()
	body := newReadOnceBody("half")
	body.closeErr = errors.New("exit status 1")
	call := beginCall(t, &http.Request{Body: body}, Limits{Bytes: 100})
	attempt := call.startAttempt()
	_, _ = io.ReadAll(attempt.Body)
	assert.Equal(t, body.closeErr, attempt.Body.Close())
	assert.Equal(t, body.closeErr, call.prepareRetry())
	assert.EqualValues(t, 1, body.closeCount.Load())
}
