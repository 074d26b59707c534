package defaulttransport

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var startTime = time.Now()

func TestAddressTable_AfterTTL_ForgetsFailure(t *testing.T) {
	t.Parallel()
	var table addressTable
	table.recordFailure("API.test:80", netip.MustParseAddr("127.0.0.2"), startTime)
	assert.Len(t, table.getFailureTimes("api.test:80", startTime.Add(failureTTL)), 1)
	assert.Empty(t, table.getFailureTimes("api.test:443", startTime))
	assert.Empty(t, table.getFailureTimes("api.test:80", startTime.Add(failureTTL+1)))
}

func TestAddressTable_ConnectionWithoutIPAddress_RecordsNothing(t *testing.T) {
	t.Parallel()
	conn, _ := net.Pipe()
	var table addressTable
	table.recordFailure("api.test:80", getRemoteIP(conn), startTime)
	assert.True(t, table.hosts.IsEmpty())
}
