package main

func Example() {
	main()
	// Output:
	// Reading an issue is retried after an outage and a rate limit
	//   attempt 1: 502 Bad Gateway: retry (backoff)
	//   attempt 2: 403 Forbidden: retry (hint)
	//   issue 1: The build is flaky
	// Creating one is not repeated after a 502, since it may exist by now
	//   attempt 1: 502 Bad Gateway: stop (not_idempotent)
	//   the SDK's own *github.ErrorResponse: Server Error
}
