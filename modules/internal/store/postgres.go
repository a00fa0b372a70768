package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	postgresConnections = 10
	connectTimeout      = 3 * time.Second
	// transactionTimeout applies to a write whose context has no deadline.
	transactionTimeout = 15 * time.Second
	migrationLock      = 0x5c1207e2
)

// CheckPostgresURL reports whether address can be read, without connecting.
func CheckPostgresURL(address string) error {
	_, err := parsePostgresURL(address)
	return err
}

func parsePostgresURL(address string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil || address == "" {
		// The parser's own message may quote the password.
		return nil, errors.New("the PostgreSQL address must look like postgres://user:password@host:5432/database, with special characters in the password percent-encoded")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	return config, nil
}

// OpenPostgres opens the store in a PostgreSQL database. Nodes may do so at the same time.
func OpenPostgres(ctx context.Context, address string) (*DB, error) {
	config, err := parsePostgresURL(address)
	if err != nil {
		return nil, err
	}
	db := &DB{}
	if err := db.openPostgres(ctx, config); err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	}
	return db, nil
}

func (db *DB) openPostgres(ctx context.Context, config *pgx.ConnConfig) error {
	db.pool = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(limitIdleTransactions))
	db.closers = append(db.closers, db.pool.Close)
	db.pool.SetMaxOpenConns(postgresConnections)
	db.pool.SetMaxIdleConns(postgresConnections)
	db.pool.SetConnMaxIdleTime(5 * time.Minute)

	lock, err := db.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()
	// This transaction idles for as long as the migration takes.
	if _, err := lock.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
		return err
	}
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, migrationLock); err != nil {
		return err
	}
	if err := migrate(ctx, db.pool, goose.DialectPostgres); err != nil {
		return err
	}
	if err := db.startMemos(); err != nil {
		return err
	}
	db.watchRevisions(config)
	return nil
}

// limitIdleTransactions has the server end the transaction of a node that froze
// or lost power. Its locks on balances would stop every other node's billing.
func limitIdleTransactions(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT set_config(name, '10s', false) FROM pg_settings
		WHERE name = 'idle_in_transaction_session_timeout' AND setting = '0'`)
	return err
}

func (db *DB) writePostgres(ctx context.Context, tx *Tx, change func(*Tx) error) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, transactionTimeout)
		defer cancel()
	}
	sqlTx, err := db.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = sqlTx.Rollback() }()
	tx.ctx, tx.session, tx.shared = ctx, sqlTx, true
	if err := change(tx); err != nil {
		return err
	}
	// Last of all, so that this row is never held while waiting for another.
	if tx.revised {
		if _, err := tx.Exec(`UPDATE revision SET value = value + 1`); err != nil {
			return err
		}
	}
	return sqlTx.Commit()
}
