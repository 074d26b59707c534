package retryhttp_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestIdempotency_MethodKeyOrOption_DecidesTheRetry(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		methods string
		header  http.Header
		opt     retryhttp.Option
		safe    bool
	}{
		"by method":                     {methods: "GET HEAD OPTIONS TRACE QUERY PROPFIND REPORT SEARCH PUT DELETE", safe: true},
		"writes":                        {methods: "POST PATCH CONNECT PURGE"},
		"with a key":                    {methods: "POST PATCH", header: testutil.NewHeader("Idempotency-Key", "k"), safe: true},
		"with an X- key":                {methods: "POST", header: testutil.NewHeader("X-Idempotency-Key", "k"), safe: true},
		"with a lower-case key":         {methods: "POST", header: http.Header{"idempotency-key": {"k"}}, safe: true},
		"with an unsent key":            {methods: "POST", header: http.Header{"Idempotency-Key": nil}, safe: true},
		"with a blank key":              {methods: "POST", header: testutil.NewHeader("Idempotency-Key", " ")},
		"declared safe":                 {methods: "POST", opt: retryhttp.Idempotent(true), safe: true},
		"declared a write":              {methods: "GET PUT POST", header: testutil.NewHeader("Idempotency-Key", "k"), opt: retryhttp.Idempotent(false)},
		"RetryIf does not make it safe": {methods: "POST", opt: retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return a.Number == 1 })},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			for method := range strings.FieldsSeq(test.methods) {
				req := testutil.NewRequest(t.Context(), method, testutil.MockURL, nil)
				req.Header = test.header
				assert.Equal(t, test.safe, testutil.IsRetried(t, req, testutil.RespondWithStatus(500), test.opt), method)
			}
		})
	}
}

func TestKeyedWrite_ConflictWithItsOwnEarlierAttempt_IsRetried(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		statuses       []int // the last one repeats
		expectedStatus int
		expectedReason retryhttp.Reason
		expectedSends  int
	}{
		"stored result arrives":        {[]int{504, 409, 409, 201}, 201, "", 4},
		"conflict lasts":               {[]int{504, 409}, 0, retryhttp.ReasonOutcomeUnknown, 6},
		"conflict on the first send":   {[]int{409, 201}, 409, "", 1},
		"earlier attempt was rejected": {[]int{429, 409, 201}, 409, "", 2},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript()
			for _, status := range test.statuses {
				base.Steps = append(base.Steps, testutil.RespondWithStatus(status))
			}
			req := testutil.NewRequest(t.Context(), "POST", testutil.MockURL, strings.NewReader("pay"), "Idempotency-Key", "k")
			result := testutil.SendRequest(retryhttp.New(base), req)
			assert.Equal(t, test.expectedStatus, result.Code)
			assert.Equal(t, test.expectedReason, testutil.GetErrorReason(result.Err))
			assert.Equal(t, test.expectedSends, base.CountSends())
		})
	}
}
