module github.com/retryhttp/retryhttp/examples/sdk

go 1.27

require (
	github.com/google/go-github/v93 v93.0.0
	github.com/retryhttp/retryhttp v0.0.0
)

require github.com/google/go-querystring v1.2.0 // indirect

replace github.com/retryhttp/retryhttp => ../../
