package digest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hashInRandomWrites returns the digest of data, written in pieces of random sizes.
func hashInRandomWrites(random *rand.Rand, data []byte) *Digest {
	d := new(Digest)
	for len(data) > 0 {
		n := 1 + random.IntN(min(len(data), 1<<random.IntN(15)))
		d.Write(data[:n])
		data = data[n:]
	}
	return d
}

func TestDigest_RandomWriteSizes_DependsOnlyOnBytes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		data := make([]byte, 1+random.IntN(1<<random.IntN(16)))
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
		d := hashInRandomWrites(random, data)
		require.EqualValues(t, len(data), d.Len(), "seed %d", seed)
		require.True(t, bytes.HasSuffix(data, d.Tail()), "seed %d: tail", seed)
		require.False(t, d.Differs(hashInRandomWrites(random, data)), "seed %d: equal bytes", seed)
		require.False(t, d.Differs(hashInRandomWrites(random, data[:random.IntN(len(data))])), "seed %d: prefix", seed)

		data[random.IntN(len(data))]++
		changed := hashInRandomWrites(random, data)
		require.True(t, d.Differs(changed), "seed %d: changed byte", seed)
		changed.Release() // the next seed reuses its state
	}
}

func TestTail_StreamLength_DeterminesSize(t *testing.T) {
	t.Parallel()
	for length, expectedSize := range map[int]int{0: 0, 1: 1, 4096: 4096, 8191: 8191, 8192: 4096, 100_000: 4096 + 100_000%4096} {
		data := make([]byte, length)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		var d Digest
		d.Write(data)
		assert.True(t, bytes.Equal(data[length-expectedSize:], d.Tail()), "length %d", length)
	}
}

func TestDiffers_FirstBlockDiffers_IsDetectedAtUnequalLengths(t *testing.T) {
	t.Parallel()
	var long, short Digest
	long.Write(make([]byte, 1<<20))
	short.Write(bytes.Repeat([]byte{1}, blockSize))
	assert.True(t, short.Differs(&long))
}

func TestDiffers_RecordsEndInOwnCRC_IsDetected(t *testing.T) {
	t.Parallel()
	hashRecord := func(text string) *Digest {
		d := new(Digest)
		d.Write(binary.LittleEndian.AppendUint32([]byte(text), crc32.Checksum([]byte(text), crc32.MakeTable(crc32.Castagnoli))))
		d.Write(make([]byte, 3*blockSize))
		return d
	}
	assert.True(t, hashRecord("pay 100").Differs(hashRecord("pay 999")))
}

func TestDiffers_BlocksSwapped_IsDetected(t *testing.T) {
	t.Parallel()
	hashBlocks := func(fillBytes ...byte) *Digest {
		d := new(Digest)
		for _, fillByte := range fillBytes {
			d.Write(bytes.Repeat([]byte{fillByte}, blockSize))
		}
		return d
	}
	assert.True(t, hashBlocks(0, 1, 2, 0).Differs(hashBlocks(0, 2, 1, 0)))
	assert.True(t, hashBlocks(0, 1, 1, 0).Differs(hashBlocks(0, 2, 2, 0)))
}

func BenchmarkWrite(b *testing.B) {
	for _, size := range []int{4 << 10, 16_000, 32 << 10} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			data := make([]byte, size)
			var d Digest
			b.SetBytes(int64(size))
			for b.Loop() {
				d.Write(data)
			}
		})
	}
}
