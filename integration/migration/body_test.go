package migration

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// createWrittenFile returns a file whose offset is at its end.
func createWrittenFile(t *testing.T) *os.File {
	file := must(os.CreateTemp(t.TempDir(), ""))
	t.Cleanup(func() { file.Close() })
	must(file.WriteString("content"))
	return file
}

// plainReader has no length, and cannot be rewound.
func plainReader() io.Reader { return io.MultiReader(strings.NewReader("content")) }

func sendBefore(req *retryablehttp.Request) call {
	return func(base *http.Client) (*http.Response, error) { return old(base).Do(req) }
}

func sendAfter(req *http.Request) call {
	return func(base *http.Client) (*http.Response, error) { return clientAfter(base, 3).Do(req) }
}

func TestBodiesArriveWholeThroughARetryAndARedirect(t *testing.T) {
	file := createWrittenFile(t)
	for name, tc := range map[string]struct {
		before *retryablehttp.Request
		after  *http.Request
		length int64
	}{
		"bytes":               {must(bytesBefore(target, []byte("content"))), must(bytesAfter(target, []byte("content"))), 7},
		"a plain reader":      {must(readerBefore(target, plainReader())), must(readerAfter(target, plainReader())), 7},
		"a file just written": {must(fileBefore(target, createWrittenFile(t))), must(fileAfter(target, file)), -1},
	} {
		t.Run(name, func(t *testing.T) {
			actual := script{reply(503), reply(307, "Location: /moved"), ok}.same(t, sendBefore(tc.before), sendAfter(tc.after))

			require.Len(t, actual.Arrivals, 3)
			for _, a := range actual.Arrivals {
				assert.Equal(t, "content", a.Body)
				assert.Equal(t, tc.length, a.Length)
			}
		})
	}
	assert.NoError(t, file.Close(), "it was left open")
}

func TestAFileGivenToNewRequestIsSentFromItsOffsetAndClosed(t *testing.T) {
	notRewound, rewound := createWrittenFile(t), createWrittenFile(t)
	must(rewound.Seek(0, io.SeekStart))

	for file, expected := range map[*os.File]string{notRewound: "", rewound: "content"} {
		actual := script{reply(503), ok}.run(t, sendAfter(must(http.NewRequest("PUT", target, file))))

		require.Len(t, actual.Arrivals, 2)
		assert.Equal(t, expected, actual.Arrivals[1].Body)
		assert.ErrorIs(t, file.Close(), os.ErrClosed)
	}
}

func TestAReaderGivenToNewRequestHasNoLengthAndFollowsNo307(t *testing.T) {
	file := createWrittenFile(t)
	must(file.Seek(0, io.SeekStart))
	for _, body := range []io.Reader{plainReader(), file} {
		actual := script{reply(307, "Location: /moved"), ok}.run(t, sendAfter(must(http.NewRequest("PUT", target, body))))

		assert.Equal(t, "307", actual.Outcome)
		assert.EqualValues(t, -1, actual.Arrivals[0].Length)
	}
}
