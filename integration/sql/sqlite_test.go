package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/retryhttp/retryhttp/retrysql"
)

func TestSQLite_FunctionIgnoresAConflict_ErrorSaysWhetherRowsMayStay(t *testing.T) {
	errOwn := errors.New("the function's own error")
	for name, tc := range map[string]struct {
		onConflict        string
		returned          error
		expectedRows      int
		expectedIsUnknown bool
	}{
		"rollback, then an error": {"ROLLBACK", errOwn, 1, true},
		"rollback, then nil":      {"ROLLBACK", nil, 1, true},
		"abort, then an error":    {"ABORT", errOwn, 0, false},
		"abort, then nil":         {"ABORT", nil, 2, false},
	} {
		t.Run(name, func(t *testing.T) {
			db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "test.db"))
			require.NoError(t, err)
			defer db.Close()
			_, err = db.ExecContext(t.Context(), "CREATE TABLE items (id INT UNIQUE ON CONFLICT "+tc.onConflict+")")
			require.NoError(t, err)

			err = retrysql.Tx(t.Context(), db, nil, func(ctx context.Context, tx *sql.Tx) error {
				for _, id := range []int{1, 1, 2} {
					_, _ = tx.ExecContext(ctx, "INSERT INTO items VALUES (?)", id)
				}
				return tc.returned
			})

			assert.Equal(t, tc.expectedIsUnknown, errors.Is(err, retrysql.ErrCommitUnknown), err)
			var rowCount int
			require.NoError(t, db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM items").Scan(&rowCount))
			assert.Equal(t, tc.expectedRows, rowCount)
		})
	}
}
