package howto_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
)

func followEvents(client *http.Client, req *http.Request, handle func(data string)) error {
	for {
		resp, err := fetchResponse(client, req) // retries the connection
		if err != nil || resp.StatusCode == http.StatusNoContent {
			return err
		}
		lines := bufio.NewScanner(resp.Body)
		id, data := req.Header.Get("Last-Event-ID"), []string(nil)
		req = req.Clone(req.Context())
		for lines.Scan() {
			switch name, value, _ := strings.Cut(lines.Text(), ":"); {
			case name == "id":
				id = strings.TrimPrefix(value, " ")
			case name == "data":
				data = append(data, strings.TrimPrefix(value, " "))
			case lines.Text() == "" && data != nil: // the event is complete
				handle(strings.Join(data, "\n"))
				req.Header.Set("Last-Event-ID", id)
				data = nil
			}
		}
		resp.Body.Close()
		if errors.Is(lines.Err(), bufio.ErrTooLong) { // lines.Buffer raises the limit of 64 KiB
			return lines.Err()
		}
		time.Sleep(time.Second)
	}
}

func TestHowTo_EventStreamBreaks_NoEventIsLostOrRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			lastID, _ := strconv.Atoi(req.Header.Get("Last-Event-ID"))
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "id: %d\ndata: event %[1]d\n\nid: %d\ndata: trunc", lastID+1, lastID+2)
		}))
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		var events []string

		err := followEvents(retryhttp.Wrap(server.Client()), newRequest(t, "GET").WithContext(ctx), func(data string) { events = append(events, data) })

		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, []string{"event 1", "event 2", "event 3"}, events)
	})
}
