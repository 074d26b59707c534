// Package failover tests retrying on another origin and on another connection,
// against backend processes that are killed and restarted, and behind HAProxy.
package failover
