package recipes

import (
	"github.com/go-resty/resty/v2"

	"github.com/retryhttp/retryhttp"
)

// Resty makes client retry. Call it last, after SetProxy and the TLS settings.
func Resty(client *resty.Client) *resty.Client {
	return client.SetRetryCount(0).SetTransport(retryhttp.New(client.GetClient().Transport))
}
