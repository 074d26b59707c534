package retrysql

import (
	"reflect"
	"slices"
	"strings"
)

// errorCode identifies an error that a server sent. It is zero for any other error.
type errorCode struct {
	state  string // SQLSTATE
	number uint16 // MySQL's, which tells apart the many errors under HY000
	text   string // for the codes that stand for several errors
}

const (
	serializationFailure = "40001"
	completionUnknown    = "40003"

	pgProtocolViolation = "08P01" // a malformed statement, but also PgBouncer's code for nearly all its errors
	pgIdleInTransaction = "25P03"
	pgDeadlock          = "40P01"
	pgTooManyClients    = "53300"
	pgLockNotAvailable  = "55P03"
	pgQueryCanceled     = "57014"
	pgAdminShutdown     = "57P01"
	pgCrashShutdown     = "57P02"
	pgCannotConnectNow  = "57P03"
	pgIdleSession       = "57P05"

	mysqlRecordChanged          = 1020 // MariaDB's serialization failure under snapshot isolation
	mysqlTooManyConnections     = 1040
	mysqlServerShutdown         = 1053
	mysqlSyntaxError            = 1064
	mysqlUnknownError           = 1105
	mysqlNotImplementedByEngine = 1178
	mysqlTooManyForUser         = 1203
	mysqlLockWaitTimeout        = 1205
	mysqlDeadlock               = 1213
	mysqlUserLimitReached       = 1226 // of open connections, or of an hourly quota
	mysqlNotSupported           = 1235
	mysqlNoSuchSavepoint        = 1305
	mysqlConnectionKilled       = 1927
	mysqlRolledBackAtCommit     = 3101 // a conflict with another member of a replication group
	mysqlLockNowait             = 3572
	mysqlIdleSession            = 4031
)

// isConflict reports whether the transaction failed because of a concurrent one.
func (c errorCode) isConflict() bool {
	return isOneOf(c.state, serializationFailure, pgDeadlock, pgLockNotAvailable) ||
		isOneOf(c.number, mysqlRecordChanged, mysqlLockWaitTimeout, mysqlDeadlock, mysqlRolledBackAtCommit, mysqlLockNowait)
}

// isDisconnect reports whether the server ended the session, or is not up.
func (c errorCode) isDisconnect() bool {
	if c.number != 0 { // MySQL's class 08 includes permanent errors, such as an oversized packet.
		return isOneOf(c.number, mysqlServerShutdown, mysqlConnectionKilled, mysqlIdleSession)
	}
	return c.isInClass("08") && c.state != pgProtocolViolation || c.isPoolerDisconnected() ||
		isOneOf(c.state, pgAdminShutdown, pgCrashShutdown, pgCannotConnectNow, pgIdleSession, pgIdleInTransaction)
}

// isAtConnectionLimit reports whether the server has no connection to spare.
func (c errorCode) isAtConnectionLimit() bool {
	return c.state == pgTooManyClients || c.isPoolerFull() ||
		isOneOf(c.number, mysqlTooManyConnections, mysqlTooManyForUser) || c.isAtUserConnectionLimit()
}

// provesRollback reports whether c, as the reply to COMMIT, proves a rollback.
// The SQLSTATE classes listed are 40, "transaction rollback", and those that
// deferred constraints and triggers raise. No other code is proof, because a
// server or a connection can fail after the commit is durable.
func (c errorCode) provesRollback() bool {
	return c.isConflict() ||
		c.state != completionUnknown && c.isInClass("21", "22", "23", "27", "2F", "38", "39", "40", "42", "44", "P0")
}

func (c errorCode) isInClass(classes ...string) bool {
	return slices.ContainsFunc(classes, func(class string) bool { return strings.HasPrefix(c.state, class) })
}

func isOneOf[T comparable](value T, set ...T) bool { return slices.Contains(set, value) }

// findErrorCode returns the code of the first server error in err's tree.
func findErrorCode(err error) errorCode {
	for err := range iterateErrorTree(err) {
		if pg, ok := err.(interface{ SQLState() string }); ok {
			return errorCode{state: pg.SQLState(), text: err.Error()}
		}
		if code, ok := readMySQLCode(err); ok {
			return code
		}
	}
	return errorCode{}
}

// readMySQLCode reads a mysql.MySQLError, which has its code in fields and not in methods.
func readMySQLCode(err error) (errorCode, bool) {
	value := reflect.Indirect(reflect.ValueOf(err))
	if value.Kind() != reflect.Struct {
		return errorCode{}, false
	}
	number, hasNumber := readField[uint16](value, "Number")
	state, hasState := readField[[5]byte](value, "SQLState")
	if !hasNumber || !hasState {
		return errorCode{}, false
	}
	return errorCode{state: string(state[:]), number: number, text: err.Error()}, true
}

func readField[T any](structure reflect.Value, name string) (value T, ok bool) {
	if declared, found := structure.Type().FieldByName(name); found {
		if f, err := structure.FieldByIndexErr(declared.Index); err == nil {
			return reflect.TypeAssert[T](f)
		}
	}
	return value, false
}
