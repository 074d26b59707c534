package httpmsg

import (
	"hash/maphash"
	"net/http"
	"strings"
)

var credentialSeed = maphash.MakeSeed()

var credentialHeaders = [...]string{
	"Authorization", "Api-Key", "Apikey", "X-Api-Key", "X-Auth-Token", "X-Goog-Api-Key", "Private-Token",
	"Ocp-Apim-Subscription-Key", "X-Shopify-Access-Token", "X-Subscription-Token",
}

// HashCredentials returns a hash of the headers and URL userinfo that identify the sender
// of req, or zero if it has none. The hash is stable only within the process.
func HashCredentials(req *http.Request) (sum uint64) {
	for name, values := range req.Header {
		for _, credential := range credentialHeaders {
			if len(name) == len(credential) && len(values) > 0 && strings.EqualFold(name, credential) {
				// In a signed header such as AWS's, what follows a comma differs each time.
				identity, _, _ := strings.Cut(values[0], ",")
				sum += maphash.String(credentialSeed, identity)
			}
		}
	}
	if req.URL != nil && req.URL.User != nil {
		sum += maphash.String(credentialSeed, req.URL.User.String())
	}
	return sum
}
