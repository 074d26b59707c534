package latency

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNewRoute_Identifiers_AreIgnored(t *testing.T) {
	t.Parallel()
	newRoute := func(method, path string) Route {
		return NewRoute(&http.Request{Method: method, URL: &url.URL{Path: path}})
	}
	route := newRoute("GET", "/users/7/orders")
	assert.Equal(t, route, newRoute("", "/users/3fa85f64/orders/"))
	assert.NotEqual(t, route, newRoute("POST", "/users/7/orders"))
	assert.NotEqual(t, route, newRoute("GET", "/users/7/report"))
	assert.NotEqual(t, route, newRoute("GET", "/users/orders"))
}
