package nginx_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/internal/relay"
)

const fileSize, cutEvery = 8 << 20, 1 << 20

// cuttingRelay forwards each connection to addr, and closes it after cutEvery
// bytes of response. It returns its own address.
func cuttingRelay(t *testing.T, addr string) string {
	return relay.Start(t, addr, func() (_, replies relay.Filter) { return nil, relay.CutAfter(cutEvery) })
}

// publish replaces the file, dated in the past so that its date is a strong
// validator, and returns its content.
func (n *nginx) publish(t *testing.T, version byte) string {
	return n.publishAt(t, version, time.Date(2020, time.January, int(version), 0, 0, 0, 0, time.UTC))
}

func (n *nginx) publishAt(t *testing.T, version byte, date time.Time) string {
	content := make([]byte, fileSize)
	_, _ = rand.NewChaCha8([32]byte{version}).Read(content)
	n.write(t, "draft", content)
	require.NoError(t, os.Chtimes(n.path("draft"), date, date))
	require.NoError(t, os.Rename(n.path("draft"), n.path("file")))
	return string(content)
}

const static = `
	log_format brief $status;
	server {
		listen {addr};
		access_log access.log brief;
		keepalive_timeout 0;
		etag %s;
	}`

func TestStaticFileIsResumedThroughCuts(t *testing.T) {
	for name, etag := range map[string]string{"by ETag": "on", "by Last-Modified": "off"} {
		t.Run(name, func(t *testing.T) {
			n := newNginx(t)
			content := n.publish(t, 1)
			n.start(t, fmt.Sprintf(static, etag))

			actual, err := fetch(retryhttp.Wrap(nil), request(t, "GET", "http://"+cuttingRelay(t, n.addr)+"/file", nil))

			require.NoError(t, err)
			assert.True(t, actual.body == content)
			var statuses resultCounts
			for _, status := range n.accessLog(t) {
				statuses.add(status)
			}
			assert.Equal(t, map[string]int{"200": 1, "206": fileSize / cutEvery}, statuses.all())
		})
	}
}

func TestStaticFileReplacedDuringADownloadIsNotSpliced(t *testing.T) {
	n := newNginx(t)
	first := n.publish(t, 1)
	n.start(t, fmt.Sprintf(static, "on"))
	client := retryhttp.Wrap(nil, retryhttp.Observe(func(e retryhttp.Event) {
		if e.Kind == retryhttp.EventResume {
			n.publish(t, 2)
		}
	}))

	actual, err := fetch(client, request(t, "GET", "http://"+cuttingRelay(t, n.addr)+"/file", nil))

	var gaveUp *retryhttp.Error
	require.ErrorAs(t, err, &gaveUp)
	assert.Equal(t, retryhttp.ReasonNotResumable, gaveUp.Reason)
	assert.True(t, actual.body == first[:len(actual.body)])
	assert.Len(t, n.accessLog(t), 2)
}

// nginx makes its ETag from the size and the second of the last change, so the
// two versions here have the same one.
func TestStaticFileReplacedWithinOneSecondIsNotSpliced(t *testing.T) {
	n := newNginx(t)
	// A date ahead of the clock keeps that second from ending on a slow machine.
	date := time.Now().Add(time.Hour)
	first := n.publishAt(t, 1, date)
	n.start(t, fmt.Sprintf(static, "on"))
	client := retryhttp.Wrap(nil, retryhttp.Observe(func(e retryhttp.Event) {
		if e.Kind == retryhttp.EventResume {
			n.publishAt(t, 2, date)
		}
	}))

	actual, err := fetch(client, request(t, "GET", "http://"+cuttingRelay(t, n.addr)+"/file", nil))

	var gaveUp *retryhttp.Error
	require.ErrorAs(t, err, &gaveUp)
	assert.Equal(t, retryhttp.ReasonNotResumable, gaveUp.Reason)
	assert.True(t, actual.body == first[:len(actual.body)])
}
