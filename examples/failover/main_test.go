package main

func Example() {
	main()
	// Output:
	// GET /orders: served by eu
	// eu is down
	// GET /orders: served by us
	// POST /orders: served by us
}
