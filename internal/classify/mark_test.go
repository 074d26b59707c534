package classify

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMark_WrappedError_KeepsMarksAndCause(t *testing.T) {
	t.Parallel()
	marked := MarkDelay(MarkPermanent(context.DeadlineExceeded), time.Second)
	wrapped := fmt.Errorf("middleware: %w", marked)
	assert.True(t, IsPermanent(wrapped))
	assert.Equal(t, time.Second, GetDelay(wrapped))
	assert.ErrorIs(t, wrapped, context.DeadlineExceeded)
	assert.True(t, (&url.Error{Err: marked}).Timeout())

	assert.False(t, IsPermanent(io.EOF))
	assert.Zero(t, GetDelay(io.EOF))
}
