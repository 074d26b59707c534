package retrysql

import (
	"context"
	"database/sql"
	"runtime"
	"sync"
	"weak"
)

// serverKind says how much of a [savepointCheck] a database needs.
type serverKind int

// These are the results of kindQuery.
const (
	notMySQL serverKind = iota
	mysqlAutocommitOff
	mysqlAutocommitOn
)

// MySQL runs the text inside /*! */, and other databases take it for a comment.
// The driver's type would not tell, because tracing libraries wrap it.
const kindQuery = "SELECT 0 /*! + 1 + @@autocommit */"

// kinds maps a weak.Pointer[sql.DB] to its serverKind, for as long as the DB lives.
var kinds sync.Map

// detectServerKind returns the kind of server behind db. It asks the server only once.
func detectServerKind(ctx context.Context, db *sql.DB) (serverKind, error) {
	key := weak.Make(db)
	if kind, known := kinds.Load(key); known {
		return kind.(serverKind), nil
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return notMySQL, err
	}
	defer conn.Close()

	var kind serverKind
	if err := conn.QueryRowContext(ctx, kindQuery).Scan(&kind); err != nil {
		if isUnavailable(err) || ctx.Err() != nil || findErrorCode(err).number != 0 && !isUnsupported(err) {
			return notMySQL, err
		}
		// The database does not understand the query, or it is a mock.
		return notMySQL, nil
	}
	if _, known := kinds.LoadOrStore(key, kind); !known {
		runtime.AddCleanup(db, func(key weak.Pointer[sql.DB]) { kinds.Delete(key) }, key)
	}
	return kind, nil
}
