package readahead

import (
	"io"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBufferedBody_ReadOutlastsAPeek_LosesNoByte(t *testing.T) {
	t.Parallel()
	runVirtual(t, "slow", func(t *testing.T) {
		resp := newResponse(newText("early "), delay(time.Minute), newText("late"))
		start, complete := Peek(newCaller(t), resp, 100)
		assert.Equal(t, "early ", string(start))
		assert.False(t, complete)
		require.NoError(t, iotest.TestReader(resp.Body, []byte("early late")))
	})
}

func TestBufferedBody_SeveralReadAheads_ShareOneTimeout(t *testing.T) {
	t.Parallel()
	runVirtual(t, "stalled", func(t *testing.T) {
		resp := newResponse(delay(time.Minute))
		startTime := time.Now()
		Peek(newCaller(t), resp, 100)
		Peek(newCaller(t), resp, 200)
		Drain(newCaller(t), resp)
		assert.Equal(t, peekTimeout, time.Since(startTime))
	})
}

func TestBufferedBody_FalseContentLength_AllocatesLittle(t *testing.T) {
	t.Parallel()
	resp := newResponse(newText("short"))
	resp.ContentLength = maxDrainSize
	assert.True(t, Drain(newCaller(t), resp))
	body, _ := resp.Body.(*bufferedBody)
	assert.LessOrEqual(t, cap(body.buffer), initialBufferSize+1)
}

type panickingReader struct{}

func (panickingReader) Read([]byte) (int, error) { panic("read failed") }

func TestBufferedBody_SourcePanics_ConsumerPanics(t *testing.T) {
	t.Parallel()
	runVirtual(t, "during the read-ahead", func(t *testing.T) {
		assert.PanicsWithValue(t, "read failed", func() { Drain(newCaller(t), newResponse(panickingReader{})) })
	})
	runVirtual(t, "after its timeout", func(t *testing.T) {
		resp := newResponse(delay(time.Minute), panickingReader{})
		Drain(newCaller(t), resp)
		assert.PanicsWithValue(t, "read failed", func() { _, _ = io.ReadAll(resp.Body) })
	})
}
