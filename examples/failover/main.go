// Failover calls a service that runs in two regions. When the first goes down,
// the second serves the same requests, and the calling code does not change.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/retryhttp/retryhttp"
)

func main() {
	eu, us := startRegion("eu"), startRegion("us")
	defer us.Close()

	client := retryhttp.Wrap(nil, retryhttp.Failover(eu.URL, us.URL))

	printResponse(client.Get(eu.URL + "/orders"))

	eu.Close()
	fmt.Println("eu is down")

	printResponse(client.Get(eu.URL + "/orders"))
	// A POST fails over too, because a refused connection shows that it was never sent.
	printResponse(client.Post(eu.URL+"/orders", "text/plain", strings.NewReader("one book")))
}

func startRegion(name string) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s: served by %s", r.Method, r.URL.Path, name)
	}))
}

func printResponse(resp *http.Response, err error) {
	if err != nil {
		log.Print(err)
		return
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(string(body))
}
