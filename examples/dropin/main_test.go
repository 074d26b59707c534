package main

func Example() {
	main()
	// Output:
	// plain:    503 Service Unavailable
	// retrying: 200 OK
}
