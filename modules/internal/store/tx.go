package store

import (
	"context"
	"database/sql"
)

// session is what a transaction sends its statements to.
type session interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Tx is a transaction. It is valid only inside the function given to Write.
type Tx struct {
	ctx     context.Context
	session session
	shared  bool
	revised bool
}

// Exec runs a statement and returns the number of rows that it changed.
func (tx *Tx) Exec(query string, args ...any) (int64, error) {
	result, err := tx.session.ExecContext(tx.ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// QueryRow reads one row.
func (tx *Tx) QueryRow(query string, args ...any) Row {
	return tx.session.QueryRowContext(tx.ctx, query, args...)
}

// Query reads rows. They must be closed before the next statement.
func (tx *Tx) Query(query string, args ...any) (*sql.Rows, error) {
	return tx.session.QueryContext(tx.ctx, query, args...)
}

// ForUpdate is the suffix that makes a SELECT lock its rows until the commit.
func (tx *Tx) ForUpdate() string {
	if tx.shared {
		return " FOR UPDATE"
	}
	return ""
}

// Revise drops every Memo when the transaction commits: on this node at once,
// and on the others within 2 seconds.
func (tx *Tx) Revise() { tx.revised = true }
