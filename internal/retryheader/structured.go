package retryheader

import (
	"cmp"
	"net/http"
	"strings"
)

// structuredParsers read the headers that hold whole quotas, by their names in lower case.
var structuredParsers = map[string]func(items []string, header http.Header) []quotaText{
	"ratelimit":                         parseIETFItems,
	"x-ms-ratelimit-remaining-resource": parseAzureItems,
	"x-shopify-shop-api-call-limit":     parseShopifyItems,
}

// parseIETFItems reads `"name";r=50;t=30` and the policy of that name. It also reads
// `limit=100, remaining=50, reset=30`, from an earlier draft that is still served.
func parseIETFItems(items []string, header http.Header) (texts []quotaText) {
	var earlierDraft quotaText
	policies := map[string]string{}
	for _, policy := range splitItems(header["Ratelimit-Policy"]) {
		policies[stripParameters(policy)] = policy
	}
	for _, item := range items {
		earlierDraft.remaining = cmp.Or(earlierDraft.remaining, getParameter(item, "remaining"))
		earlierDraft.limit = cmp.Or(earlierDraft.limit, getParameter(item, "limit"))
		earlierDraft.reset = cmp.Or(earlierDraft.reset, getParameter(item, "reset"))
		name := stripParameters(item)
		policy := policies[name]
		texts = append(texts, quotaText{
			name: name, remaining: getParameter(item, "r"), reset: getParameter(item, "t"),
			limit: getParameter(policy, "q"), window: getParameter(policy, "w"), weighted: getParameter(policy, "qu") == "content-bytes",
		})
	}
	return append(texts, earlierDraft)
}

// parseAzureItems reads `Microsoft.Compute/GetVM3Min;197`.
func parseAzureItems(items []string, _ http.Header) (texts []quotaText) {
	for _, item := range items {
		name, remaining, _ := strings.Cut(item, ";")
		texts = append(texts, quotaText{name: TrimValue(name), remaining: remaining})
	}
	return texts
}

// parseShopifyItems reads `32/40`.
func parseShopifyItems(items []string, _ http.Header) (texts []quotaText) {
	for _, item := range items {
		used, limit, _ := strings.Cut(item, "/")
		texts = append(texts, quotaText{used: used, limit: limit})
	}
	return texts
}
