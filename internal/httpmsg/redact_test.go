package httpmsg

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRedactText_KnownFormats_KeepsOnlySchemeAndHost(t *testing.T) {
	t.Parallel()
	u := &url.URL{Path: "/secret", RawQuery: "token=1"}
	for text, expected := range map[string]string{
		`Get "https://me:pw@api.test/a b?c": EOF`:   `Get "https://api.test": EOF`,
		"dial postgres://me:pw@db.test/x failed":    "dial postgres://db.test failed",
		"no route for /secret?token=1":              "no route for [redacted]?[redacted]",
		`malformed HTTP response "Set-Cookie: x"`:   "malformed HTTP response",
		`Get "/login?t=1": stopped`:                 `Get "[redacted]": stopped`,
		`Post "../reset/x y#z": stopped`:            `Post "[redacted]": stopped`,
		`Location header "a%?b": parse "a%?b": bad`: `Location header "[redacted]": parse "[redacted]": bad`,
		`near "id = ?": no table "users"`:           `near "id = ?": no table "users"`,
		"one\ntwo\x1b":                              `one\ntwo\x1b`,

		"dial postgres://me:p/w@db.test/x failed":              "dial postgres://[redacted] failed",
		"dial postgres://me:p#w@db.test failed":                "dial postgres://[redacted] failed",
		"dial postgres://me:p@w@[::1]:5432/x failed":           "dial postgres://[::1]:5432 failed",
		"GET https://api.test/a b?key=1 failed":                "GET https://api.test failed",
		"GET https://api.test/?q=a b&key=1 failed":             "GET https://api.test failed",
		"from http://a.test/x to http://b.test/?y: EOF":        "from http://a.test to http://b.test EOF",
		"dial https://api.test:8443: EOF":                      "dial https://api.test:8443: EOF",
		`parse "redis://me:pw": invalid port ":pw" after host`: `parse "redis://[redacted]": invalid port "[redacted]" after host`,
	} {
		assert.Equal(t, expected, RedactText(text, u))
	}
}

func TestRedactText_KnownQueryWithSpace_IsRemoved(t *testing.T) {
	t.Parallel()
	u := &url.URL{Scheme: "https", Host: "api.test", RawQuery: "q=two words"}
	assert.Equal(t, "GET https://api.test failed", RedactText("GET "+u.String()+" failed", u))
}

func TestRedactText_RandomURL_LeaksNoUserinfoOrQuery(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	// Each secret starts and ends with a character that no other part of the text has.
	generateSecret := func(alphabet string) string {
		middle := make([]byte, random.IntN(5))
		for index := range middle {
			middle[index] = alphabet[random.IntN(len(alphabet))]
		}
		return "Z" + string(middle) + "Z"
	}
	for range 2000 {
		rawURL := "https://"
		if random.IntN(2) == 0 {
			rawURL += "Z:" + generateSecret(`Z/#?@%&= \`) + "@"
		}
		rawURL += "api.test/" + generateSecret("Z/ @:") + "?" + generateSecret("Z=/?@:") + " &" + generateSecret("Z=#")
		errorTexts := []string{"fetch " + rawURL + " failed", "cannot parse `" + rawURL + "`: EOF", fmt.Sprintf("Get %q: EOF", rawURL)}
		if _, err := url.Parse(rawURL); err != nil {
			errorTexts = append(errorTexts, err.Error())
		}
		for _, text := range errorTexts {
			assert.NotContains(t, RedactText(text, nil), "Z", text)
		}
	}
}

func TestRedactText_RepetitiveText_TakesLinearTime(t *testing.T) {
	t.Parallel()
	// A quadratic algorithm needs minutes for this length, and a linear one milliseconds.
	const textLength, timeLimit = 256 << 10, 10 * time.Second
	for _, unit := range []string{"a", "a:// ", " ://", `"a://\`, "a://b ?", `Get "\"`, `invalid port "\`} {
		startTime := time.Now()
		RedactText("a://"+strings.Repeat(unit, textLength/len(unit)), &url.URL{Path: "aaaab"})
		assert.Less(t, time.Since(startTime), timeLimit, unit)
	}
}
