package resume

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLifecycle_CloseOrCancel_EndsFetcherOnceAfterAnyRead(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ cancels, isDuringRead bool }{
		"close between reads":  {false, false},
		"close during a read":  {false, true},
		"cancel between reads": {true, false},
		"cancel during a read": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				fetcher := new(scriptedFetcher)
				body := new(countingBody)
				l := lifecycle{body: body}
				require.True(t, l.beginRead())
				l.attachFetcher(ctx, fetcher)
				if !test.isDuringRead {
					l.endRead(true)
				}
				if test.cancels {
					cancel()
				} else {
					require.NoError(t, l.close())
				}
				synctest.Wait()
				if test.isDuringRead {
					assert.Empty(t, fetcher.calls)
					l.endRead(true)
				}
				assert.Equal(t, []string{"end true"}, fetcher.calls)
				assert.False(t, l.beginRead())

				require.NoError(t, l.close())
				assert.Len(t, fetcher.calls, 1)
				assert.Equal(t, 1, body.closeCount)
			})
		})
	}
}

func TestLifecycle_BeginPart_ReleasesPreviousPart(t *testing.T) {
	t.Parallel()
	l := lifecycle{body: http.NoBody}
	previousCtx := l.beginPart(t.Context())
	previousBody := new(countingBody)
	require.True(t, l.attachBody(previousBody))

	assert.NoError(t, l.beginPart(t.Context()).Err())
	assert.Error(t, previousCtx.Err())
	assert.Equal(t, 1, previousBody.closeCount)
}

func TestLifecycle_Closed_RefusesNewPart(t *testing.T) {
	t.Parallel()
	l := lifecycle{body: http.NoBody}
	require.NoError(t, l.close())
	assert.Error(t, l.beginPart(t.Context()).Err())
	assert.False(t, l.attachBody(new(countingBody)))
}
