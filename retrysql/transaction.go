package retrysql

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"
	"time"
)

// transaction is a sql.Tx whose COMMIT and ROLLBACK do not keep the caller
// waiting once its context has ended, whatever the driver does.
type transaction struct {
	*sql.Tx
	ctx            context.Context
	savepointCheck *savepointCheck // nil unless the server is MySQL

	// startRollback starts the ROLLBACK the first time that it is called.
	startRollback func() *asyncCall
	// ended is set once the server has confirmed a COMMIT or a ROLLBACK.
	ended atomic.Bool
}

func beginTransaction(ctx context.Context, db *sql.DB, opts *sql.TxOptions) (*transaction, error) {
	kind, err := detectServerKind(ctx, db)
	if err != nil {
		return nil, err
	}
	tx := &transaction{ctx: ctx}
	tx.startRollback = sync.OnceValue(func() *asyncCall { return tx.end(tx.Rollback) })
	if kind == notMySQL {
		tx.Tx, err = db.BeginTx(ctx, opts)
		return tx, err
	}

	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	tx.Tx, err = conn.BeginTx(ctx, opts)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	tx.savepointCheck = &savepointCheck{conn: conn}
	if err := tx.savepointCheck.set(ctx, tx.Tx, kind); err != nil {
		tx.close()
		return nil, err
	}
	return tx, nil
}

func (tx *transaction) commit() error { return tx.end(tx.Commit).wait(tx.ctx) }

// rollback may be called many times, from any goroutine. Each call returns the
// result of the same ROLLBACK.
func (tx *transaction) rollback() error { return tx.startRollback().wait(tx.ctx) }

func (tx *transaction) end(commitOrRollback func() error) *asyncCall {
	return startAsyncCall(func() error {
		err := commitOrRollback()
		if err == nil {
			tx.ended.Store(true)
		}
		return err
	})
}

// close rolls back if the transaction is still open, and gives up its connection.
func (tx *transaction) close() {
	if !tx.ended.Load() {
		_ = tx.rollback()
	}
	if tx.savepointCheck != nil {
		_ = startAsyncCall(func() error { return tx.savepointCheck.release(tx.ctx, tx.ended.Load()) }).wait(tx.ctx)
	}
}

// asyncCall is a call to the driver that runs on a goroutine of its own, because
// lib/pq and go-sql-driver/mysql do not interrupt a COMMIT or a ROLLBACK when
// the context ends.
type asyncCall struct {
	done chan struct{}
	err  error
}

func startAsyncCall(call func() error) *asyncCall {
	p := &asyncCall{done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = call()
	}()
	return p
}

// wait returns the call's error. If ctx ends, the driver has a short time to
// return. After that, wait returns the context's error and leaves the call running.
func (p *asyncCall) wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
	}
	select {
	case <-p.done:
		return p.err
	case <-time.After(driverGracePeriod):
		return ctx.Err()
	}
}
