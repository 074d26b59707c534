package main

func Example() {
	main()
	// Output:
	// GET /report: 502 on attempt 3
	// GET /health: 502 on attempt 1
	// POST /search: 502 on attempt 3
}
