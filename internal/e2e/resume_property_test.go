package e2e_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// faultyFileServer is a base that serves one of two versions under a correct ETag, breaks
// responses at random offsets, and optionally applies a random fault to each later response.
type faultyFileServer struct {
	random       *rand.Rand
	versions     [2]string
	version      int
	appliesFault bool
	requestCount int
}

func (s *faultyFileServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.requestCount++
	fault := "none"
	if s.appliesFault && s.requestCount > 1 && s.random.IntN(2) == 0 {
		fault = chooseRandomly(s.random, "new version", "If-Range ignored", "Range ignored", "other range", "other range",
			"multipart", "503", "no ETag", "early EOF", "no length", "error with data")
	}
	size := len(s.versions[0])
	req = req.Clone(req.Context())
	switch fault {
	case "new version":
		s.version = 1
	case "If-Range ignored":
		s.version = 1
		req.Header.Del("If-Range")
	case "Range ignored":
		req.Header.Del("Range")
	case "other range":
		start := s.random.IntN(size)
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", start, start+s.random.IntN(size)))
	case "multipart":
		req.Header.Set("Range", "bytes=0-0,2-2")
	case "503":
		return testutil.RespondWithStatus(503)(req)
	}
	// Every response is long enough to pass the smallest overlap, and most bring progress.
	byteLimit := 64 + size/4 + s.random.IntN(size)
	if s.requestCount == 1 {
		byteLimit = s.random.IntN(size)
	}
	resp, err := respondWithContent(s.versions[s.version], byteLimit, "ETag", fmt.Sprintf(`"%d"`, s.version))(req)
	switch fault {
	case "no ETag":
		resp.Header.Del("Etag")
	case "early EOF":
		resp.Body = io.NopCloser(io.LimitReader(resp.Body, s.random.Int64N(9)))
	case "no length":
		resp.ContentLength = -1
		if positions, _, isRange := strings.Cut(resp.Header.Get("Content-Range"), "/"); isRange {
			resp.Header.Set("Content-Range", positions+"/*")
		}
	case "error with data":
		resp.Body = io.NopCloser(iotest.DataErrReader(iotest.HalfReader(resp.Body)))
	}
	return resp, err
}

func TestResume_RandomFaults_DeliversRightBytesOrFails(t *testing.T) {
	t.Parallel()
	recoveredCount := 0
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 1 + random.IntN(1<<(6+random.IntN(10)))
		content := testutil.GenerateRandomBytes(seed, size)
		// The second version shares a random prefix, so that comparing bytes does not always reveal it.
		sharedSize := random.IntN(size)
		changed := content[:sharedSize] + testutil.GenerateRandomBytes(seed+1<<20, size-sharedSize+random.IntN(2))
		server := &faultyFileServer{random: random, versions: [2]string{content, changed}, appliesFault: seed%3 != 0}
		expected := content
		req := testutil.NewGet(t, testutil.MockURL)
		if first, last := random.IntN(size), random.IntN(size); first <= last {
			expected = content[first : last+1]
			req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", first, last))
		}
		result := testutil.SendRequest(retryhttp.New(server, testutil.NoBackoff), req)

		require.True(t, strings.HasPrefix(expected, result.Text), "seed %d: wrong bytes", seed)
		require.True(t, result.ReadErr != nil || result.Text == expected, "seed %d: io.EOF on a short body", seed)
		require.True(t, result.ReadErr == nil || server.appliesFault, "seed %d: %v", seed, result.ReadErr)
		if result.ReadErr == nil && server.requestCount > 1 && server.appliesFault {
			recoveredCount++
		}
	}
	assert.Greater(t, recoveredCount, 700)
}

// changingFileServer is a base whose content may change before each response.
type changingFileServer struct {
	random         *rand.Rand
	validator      string // a key of getValidatorHeaders
	honorsRanges   bool
	declaresLength bool

	content      string
	version      int
	modifiedAt   time.Time
	sentVersions []string // the content at each response
}

// getValidatorHeaders returns the names and values that each validator scheme would send now.
func (s *changingFileServer) getValidatorHeaders() map[string][]string {
	lastModified := s.modifiedAt.UTC().Format(http.TimeFormat)
	return map[string][]string{
		"constant, declared static": nil,
		"constant ETag":             {"ETag", contentETag},
		"constant weak ETag":        {"ETag", `W/"1"`},
		"constant Last-Modified":    {"Last-Modified", oldLastModified},
		"ETag":                      {"ETag", fmt.Sprintf(`"%d"`, s.version)},
		"Last-Modified":             {"Last-Modified", lastModified},
		"nginx ETag":                {"Last-Modified", lastModified, "ETag", fmt.Sprintf(`"%x"`, s.modifiedAt.Unix())},
		"reused ETag and digest":    {"ETag", contentETag, "Repr-Digest", fmt.Sprint(s.version)},
		"version":                   {"X-Amz-Version-Id", fmt.Sprint(s.version)},
	}
}

// changeContent replaces some bytes. If the server honors ranges under a constant validator,
// it replaces all: no client could detect a change outside the overlap.
func (s *changingFileServer) changeContent() {
	start := 0
	end := len(s.content)
	if !s.honorsRanges || !strings.HasPrefix(s.validator, "constant") {
		start = s.random.IntN(end)
		end = start + 1 + s.random.IntN(end-start)
	}
	s.content = s.content[:start] + testutil.GenerateRandomBytes(s.random.Uint64(), end-start) + s.content[end:]
	s.version++
	s.modifiedAt = time.Now()
}

func (s *changingFileServer) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.random.IntN(3) == 0 {
		s.changeContent()
	}
	s.sentVersions = append(s.sentVersions, s.content)
	header := append([]string{"Date", time.Now().UTC().Format(http.TimeFormat)}, s.getValidatorHeaders()[s.validator]...)
	req = req.Clone(req.Context())
	if !s.honorsRanges {
		req.Header.Del("Range")
	}
	resp, err := respondWithContent(s.content, s.random.IntN(2*len(s.content)), header...)(req)
	if !s.declaresLength {
		resp.ContentLength = -1
	}
	return resp, err
}

func TestResume_ChangingContent_DeliversOneVersionOrFails(t *testing.T) {
	t.Parallel()
	for validator := range new(changingFileServer).getValidatorHeaders() {
		testutil.RunVirtual(t, validator, func(t *testing.T) {
			var resumedCount, failedCount int
			for seed := range uint64(400) {
				random := rand.New(rand.NewPCG(seed, 0))
				server := &changingFileServer{
					random:         random,
					validator:      validator,
					honorsRanges:   random.IntN(2) == 0,
					declaresLength: random.IntN(2) == 0,
					content:        testutil.GenerateRandomBytes(seed, 64+random.IntN(1<<random.IntN(17))),
					modifiedAt:     time.Now().Add(-time.Duration(random.IntN(4)) * time.Hour),
				}
				result := downloadThrough(t, server, retryhttp.ResumeWithoutValidator(strings.HasSuffix(validator, "static")))

				hasPrefix := func(version string) bool { return strings.HasPrefix(version, result.Text) }
				require.True(t, slices.ContainsFunc(server.sentVersions, hasPrefix), "seed %d: bytes of two versions", seed)
				if result.ReadErr != nil {
					failedCount++
					continue
				}
				require.True(t, slices.Contains(server.sentVersions, result.Text), "seed %d: io.EOF on a short body", seed)
				if len(server.sentVersions) > 1 {
					resumedCount++
				}
			}
			assert.Greater(t, resumedCount, 40)
			assert.Greater(t, failedCount, 20)
		})
	}
}
