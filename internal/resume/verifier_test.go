package resume

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/digest"
)

func newVerifier(delivered string) *verifier {
	v := &verifier{delivered: new(digest.Digest)}
	v.recordDelivery([]byte(delivered))
	return v
}

func TestGetResumeOffset_State_DeterminesOffset(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		deliveredCount int
		partSize       int64 // for shrinkOverlap, unless zero
		prefixLength   int   // of a prefix comparison, unless zero
		expected       int64
	}{
		"short prefix":                   {deliveredCount: 8000, expected: 0},
		"long prefix":                    {deliveredCount: 20_000, expected: 12_288},
		"large previous part":            {deliveredCount: 20_000, partSize: 50_000, expected: 12_288},
		"small previous part":            {deliveredCount: 20_000, partSize: 1000, expected: 19_500},
		"tiny previous part":             {deliveredCount: 20_000, partSize: 1, expected: 20_000 - minOverlapSize},
		"prefix compared in part":        {deliveredCount: 20_000, prefixLength: 5000, expected: 5000},
		"prefix compared in the overlap": {deliveredCount: 20_000, prefixLength: 19_999, expected: 12_288},
	} {
		v := newVerifier(generateContent(test.deliveredCount))
		if test.partSize > 0 {
			v.shrinkOverlap(test.partSize)
		}
		if test.prefixLength > 0 {
			v.startPrefixComparison()
			v.compareBytes(0, []byte(generateContent(test.prefixLength)))
		}
		assert.Equal(t, test.expected, v.getResumeOffset(), name)
	}
}

func TestCompareBytes_OneByteChanged_IsDetectedIfCompared(t *testing.T) {
	t.Parallel()
	const padding = 100 // bytes before the caller's range
	content := generateContent(padding + 20_000)
	for name, test := range map[string]struct {
		start         int // a part that starts at or before 0 starts a prefix comparison
		changedOffset int
		isEqual       bool
	}{
		"first byte of the overlap": {12_288, 12_288, false},
		"last byte of the overlap":  {12_288, 19_999, false},
		"before the overlap":        {10_000, 12_287, true},
		"first byte of the prefix":  {0, 0, false},
		"middle of the prefix":      {-padding, 10_000, false},
		"before the caller's range": {-padding, -1, true},
	} {
		v := newVerifier(content[padding:])
		if test.start <= 0 {
			v.startPrefixComparison()
		}
		changed := []byte(content)
		changed[padding+test.changedOffset]++
		offset := int64(test.start)
		areAllEqual := true
		for data := range slices.Chunk(changed[padding+test.start:], 777) {
			_, isEqual := v.compareBytes(offset, data)
			areAllEqual = areAllEqual && isEqual
			offset += int64(len(data))
		}
		assert.Equal(t, test.isEqual, areAllEqual, name)
	}
}

func TestCompareBytes_RestartedPrefix_CountsOnlyFurtherBytesAsNew(t *testing.T) {
	t.Parallel()
	content := generateContent(20_000)
	v := newVerifier(content)
	for _, step := range []struct{ length, expectedNewCount int64 }{{5000, 5000}, {3000, 0}, {6000, 1000}} {
		v.startPrefixComparison()
		newCount, isEqual := v.compareBytes(0, []byte(content[:step.length]))
		assert.True(t, isEqual)
		assert.Equal(t, step.expectedNewCount, newCount)
	}
}
