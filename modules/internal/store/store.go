// Package store is the gateway's SQL database: SQLite on one node, PostgreSQL on several.
//
// One set of queries serves both. Placeholders are $1, $2, …; columns are TEXT,
// BIGINT (times are Unix milliseconds), BOOLEAN or BYTEA.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/ristretto/v2"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
)

// ErrNotFound reports that a query matched no row.
var ErrNotFound = sql.ErrNoRows

// DB is an open, migrated store.
type DB struct {
	pool   *sql.DB
	writer *sqliteWriter // nil on PostgreSQL

	memos        *ristretto.Cache[string, memoEntry]
	epoch        atomic.Int64 // grows whenever memos go stale
	trustedUntil atomic.Pointer[time.Time]

	closers []func() error
}

// Shared reports whether other nodes may be using the same store.
func (db *DB) Shared() bool { return db.writer == nil }

// Row is the result of a query for one row.
type Row interface {
	// Scan returns ErrNotFound when there is no row.
	Scan(dest ...any) error
}

// QueryRow reads one row outside any transaction.
func (db *DB) QueryRow(ctx context.Context, query string, args ...any) Row {
	return db.pool.QueryRowContext(ctx, query, args...)
}

// Query reads rows outside any transaction.
func (db *DB) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return db.pool.QueryContext(ctx, query, args...)
}

// All reads every row of a query through scan.
func All[T any](ctx context.Context, db *DB, scan func(Row) (T, error), query string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	items := []T{}
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

// Write runs change in one transaction, and commits unless it returns an error.
// On SQLite, writes run one at a time. On PostgreSQL they run side by side at
// READ COMMITTED, a failed statement ends the transaction, and an error from
// the commit itself leaves open whether it took effect.
func (db *DB) Write(ctx context.Context, change func(*Tx) error) error {
	tx := &Tx{}
	defer func() {
		if tx.revised {
			db.epoch.Add(1)
		}
	}()
	if db.Shared() {
		return db.writePostgres(ctx, tx, change)
	}
	return db.writer.write(ctx, tx, change)
}

// Exec is Write for one statement. It returns the number of rows changed.
func (db *DB) Exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = db.Write(ctx, func(tx *Tx) error {
		changed, err = tx.Exec(query, args...)
		return err
	})
	return changed, err
}

// Secret returns 32 random bytes that are made once for each name and are the same on every node.
func (db *DB) Secret(ctx context.Context, name string) ([]byte, error) {
	return NewMemo[[]byte](db, "secret").Get(ctx, name, func(ctx context.Context) ([]byte, error) {
		secret := make([]byte, 32)
		_, _ = rand.Read(secret) // never fails
		err := db.Write(ctx, func(tx *Tx) error {
			if _, err := tx.Exec(`INSERT INTO secrets (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, secret); err != nil {
				return err
			}
			return tx.QueryRow(`SELECT value FROM secrets WHERE name = $1`, name).Scan(&secret)
		})
		if err != nil {
			return nil, fmt.Errorf("loading secret %s: %w", name, err)
		}
		return secret, nil
	})
}

// Close releases the store. Nothing may be using it.
func (db *DB) Close() error {
	var errs []error
	for _, closer := range slices.Backward(db.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

// IsDuplicate reports whether err is the violation of a primary key or a unique constraint.
func IsDuplicate(err error) bool {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code == "23505"
	}
	sqliteErr, ok := errors.AsType[*sqlite.Error](err)
	return ok && (sqliteErr.Code() == sqlitelib.SQLITE_CONSTRAINT_UNIQUE || sqliteErr.Code() == sqlitelib.SQLITE_CONSTRAINT_PRIMARYKEY)
}

// Millis is the stored form of a time. The zero time is 0.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// Time is the reverse of Millis.
func Time(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
