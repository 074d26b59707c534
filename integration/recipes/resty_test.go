package recipes_test

import (
	"net/http"
	"testing"

	"github.com/go-resty/resty/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/integration/recipes"
)

type silent struct{}

func (silent) Errorf(string, ...any) {}
func (silent) Warnf(string, ...any)  {}
func (silent) Debugf(string, ...any) {}

func TestRestyCallGetsThroughWithItsTLSSettings(t *testing.T) {
	s := serveHTTP2(t, reply(500, ""), drop, reply(200, `{"id":7}`))
	client := recipes.Resty(resty.New().SetTLSClientConfig(s.Client().Transport.(*http.Transport).TLSClientConfig))
	var result struct{ ID int }

	_, err := client.R().SetContext(newFastContext(t)).SetBody(map[string]int{"count": 2}).SetResult(&result).Put(s.URL)

	require.NoError(t, err)
	assert.Equal(t, 7, result.ID)
	assert.JSONEq(t, `{"count":2}`, s.bodies()[0])
	assert.Equal(t, times(3, s.bodies()[0]), s.bodies())
}

func TestRestyAddsNoAttempts(t *testing.T) {
	for method, requests := range map[string]int{"GET": defaultAttempts, "POST": 1} {
		s := serve(t, drop)

		_, err := recipes.Resty(resty.New().SetRetryCount(3)).R().SetContext(newFastContext(t)).Execute(method, s.URL)

		require.Error(t, err)
		assert.Equal(t, requests, s.count(), method)
	}
}

func TestRestyKeepsOnlyAProxyThatWasSetFirst(t *testing.T) {
	proxy, origin := serve(t, reply(502, ""), reply(200, "proxied")), serve(t, reply(200, "direct"))

	for expected, client := range map[string]*resty.Client{
		"proxied": recipes.Resty(resty.New().SetProxy(proxy.URL)),
		"direct":  recipes.Resty(resty.New().SetLogger(silent{})).SetProxy(proxy.URL),
	} {
		resp, err := client.R().SetContext(newFastContext(t)).Get(origin.URL)

		require.NoError(t, err)
		assert.Equal(t, expected, resp.String())
	}
}
