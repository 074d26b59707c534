package retrysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retrysql"
)

// openDB stands in for sql.Open. The first COMMIT fails with err.
func openDB(err error) *sql.DB {
	return sql.OpenDB(&fakeServer{script: script{"commit": {fail(err)}}})
}

func ExampleTx() {
	db := openDB(pgError("40001")) // a serialization failure
	defer db.Close()

	serializable := &sql.TxOptions{Isolation: sql.LevelSerializable}
	err := retrysql.Tx(context.Background(), db, serializable, func(ctx context.Context, tx *sql.Tx) error {
		fmt.Println("attempt", retryhttp.AttemptNumber(ctx))
		if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance - 10 WHERE id = 1"); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + 10 WHERE id = 2")
		return err
	})
	fmt.Println(err)
	// Output:
	// attempt 1
	// attempt 2
	// <nil>
}

func ExampleErrCommitUnknown() {
	db := openDB(io.ErrUnexpectedEOF) // the reply to COMMIT is lost
	defer db.Close()

	err := retrysql.Tx(context.Background(), db, nil, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO payments (id) VALUES (42)")
		return err
	})
	if errors.Is(err, retrysql.ErrCommitUnknown) {
		fmt.Println(err)
		fmt.Println("look for payment 42 before trying again")
	}
	// Output:
	// retrysql: commit outcome unknown: unexpected EOF
	// look for payment 42 before trying again
}

// Another driver's errors are added to the rule.
func ExampleTransient() {
	db := openDB(errors.New("database is locked")) // SQLite is busy
	defer db.Close()

	orBusy := retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
		return retrysql.Transient(a) || strings.Contains(a.Err.Error(), "database is locked")
	})
	err := retrysql.Tx(context.Background(), db, nil, func(ctx context.Context, tx *sql.Tx) error {
		fmt.Println("attempt", retryhttp.AttemptNumber(ctx))
		_, err := tx.ExecContext(ctx, "DELETE FROM carts WHERE expired")
		return err
	}, orBusy)
	fmt.Println(err)
	// Output:
	// attempt 1
	// attempt 2
	// <nil>
}
