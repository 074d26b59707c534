package retrysql

import (
	"slices"
	"strings"
)

// This file holds all matching on the text of errors. Some errors have no code
// of their own, and comparing with a driver's variables would mean importing it.

// isPoolerFull reports whether PgBouncer rejected a client because it has no free connection.
func (c errorCode) isPoolerFull() bool {
	return c.hasPoolerMessage("no more connections allowed", "client connections exceeded") || c.isPoolerQueueTimeout()
}

// isPoolerQueueTimeout reports whether PgBouncer gave up waiting for a free
// server connection. The statement then never reached a server.
func (c errorCode) isPoolerQueueTimeout() bool { return c.hasPoolerMessage("query_wait_timeout") }

// isPoolerDisconnected reports whether PgBouncer cannot reach PostgreSQL, or is stopping.
func (c errorCode) isPoolerDisconnected() bool {
	return c.hasPoolerMessage("server conn crashed", "cannot connect to server", "server_login_retry",
		"client_login_timeout", "shutting down")
}

func (c errorCode) hasPoolerMessage(phrases ...string) bool {
	return c.state == pgProtocolViolation &&
		slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(c.text, phrase) })
}

// isAtUserConnectionLimit reports whether a MySQL account has all the connections that it may
// have open. The hourly quotas share its code, but outlast any retry.
func (c errorCode) isAtUserConnectionLimit() bool {
	return c.number == mysqlUserLimitReached && strings.Contains(c.text, "max_user_connections")
}

func hasConnectionLostText(err error) bool {
	return hasText(err, func(text string) bool {
		return isOneOf(text, "invalid connection", "conn closed") // mysql.ErrInvalidConn, pgconn.ErrConnClosed
	})
}

// hasUnusableConnText finds two errors that pgx wrongly calls safe to retry. Before
// v5.13, "conn closed" can mean a lost reply to COMMIT. "conn busy" is a bug in
// the caller, which a retry would repeat.
func hasUnusableConnText(err error) bool {
	return hasText(err, func(text string) bool { return isOneOf(text, "conn closed", "conn busy") })
}

// hasConnectFailedText finds a pgconn.ConnectError. It shows that a dial error came
// from connecting to the database, and not from the function's other I/O.
func hasConnectFailedText(err error) bool {
	return hasText(err, func(text string) bool { return strings.HasPrefix(text, "failed to connect to `") })
}

// hasCommitRejectedText finds PostgreSQL's refusal to commit after a statement has
// failed, and SQLite's when it is busy or a deferred constraint fails.
func hasCommitRejectedText(err error) bool {
	return hasText(err, func(text string) bool {
		return text == "commit unexpectedly resulted in rollback" || // pgx.ErrTxCommitRollback
			strings.EqualFold(text, "pq: could not complete operation in a failed transaction") || // pq.ErrInFailedTransaction
			strings.Contains(text, "database is locked") || strings.Contains(text, "FOREIGN KEY constraint failed")
	})
}

// hasNoTransactionText finds SQLite's error for a ROLLBACK after the transaction has ended.
func hasNoTransactionText(err error) bool {
	return hasText(err, func(text string) bool { return strings.Contains(text, "no transaction is active") })
}

func hasText(err error, matches func(text string) bool) bool {
	for err := range iterateErrorTree(err) {
		if matches(err.Error()) {
			return true
		}
	}
	return false
}
