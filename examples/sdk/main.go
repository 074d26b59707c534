// Sdk wraps go-github's client, and calls a flaky mock of GitHub on
// loopback. It is a module of its own, so run it from this directory.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/google/go-github/v93/github"

	"github.com/retryhttp/retryhttp"
)

func main() {
	server := httptest.NewServer(newFlakyGitHub())
	defer server.Close()

	client, err := github.NewClient(
		github.WithHTTPClient(retryhttp.Wrap(nil, retryhttp.RetryIf(isTransientOrRateLimited), retryhttp.Observe(printEvent))),
		github.WithURLs(new(server.URL+"/"), nil),
	)
	if err != nil {
		log.Print(err)
		return
	}
	ctx := context.Background()

	fmt.Println("Reading an issue is retried after an outage and a rate limit")
	issue, _, err := client.Issues.Get(ctx, "octo", "demo", 1)
	printIssue(issue, err)

	fmt.Println("Creating one is not repeated after a 502, since it may exist by now")
	issue, _, err = client.Issues.Create(ctx, "octo", "demo", github.CreateIssueRequest{Title: "Only once"})
	printIssue(issue, err)
}

// isTransientOrRateLimited adds GitHub's rate limit, a 403, to the default rule.
func isTransientOrRateLimited(a retryhttp.Attempt) bool {
	return retryhttp.Transient(a) || a.Response != nil &&
		a.Response.StatusCode == http.StatusForbidden && a.Response.Header.Get("X-RateLimit-Remaining") == "0"
}

func printEvent(e retryhttp.Event) {
	cause := fmt.Sprint(e.Err)
	if e.Response != nil {
		cause = e.Response.Status
	}
	fmt.Printf("  attempt %d: %s: %s (%s)\n", e.Number, cause, e.Kind, e.Reason)
}

func printIssue(issue *github.Issue, err error) {
	if typed, ok := errors.AsType[*github.ErrorResponse](err); ok {
		fmt.Printf("  the SDK's own %T: %s\n", typed, typed.Message)
	} else if err != nil {
		fmt.Printf("  failed: %v\n", err)
	} else {
		fmt.Printf("  issue %d: %s\n", issue.GetNumber(), issue.GetTitle())
	}
}
