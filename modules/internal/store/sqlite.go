package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
)

const sqliteConnections = 9 // the writer and eight readers

// OpenSQLite opens or creates the store in a file, which this process then owns.
// With fullSync a commit also survives a power cut, not only a killed process.
func OpenSQLite(ctx context.Context, path string, fullSync bool) (*DB, error) {
	db := &DB{}
	if err := db.openSQLite(ctx, path, fullSync); err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	}
	return db, nil
}

func (db *DB) openSQLite(ctx context.Context, path string, fullSync bool) error {
	path, unlock, err := claim(path)
	if err != nil {
		return err
	}
	db.closers = append(db.closers, unlock)

	synchronous := "NORMAL"
	if fullSync {
		synchronous = "FULL"
	}
	db.pool, err = sql.Open("sqlite", sqliteAddress(path, "busy_timeout(10000)", "foreign_keys(1)",
		"synchronous("+synchronous+")", "journal_size_limit(67108864)"))
	if err != nil {
		return err
	}
	db.closers = append(db.closers, db.pool.Close)
	db.pool.SetMaxOpenConns(sqliteConnections)
	db.pool.SetMaxIdleConns(sqliteConnections)

	if err := migrate(ctx, db.pool, goose.DialectSQLite3); err != nil {
		return err
	}
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	db.writer = &sqliteWriter{
		Conn: conn, path: path, turn: make(chan struct{}, 1),
		statements: map[string]*sql.Stmt{}, inserts: map[insertShape]driver.Stmt{},
	}
	db.closers = append(db.closers, db.writer.close)
	if _, err := conn.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	return db.startMemos()
}

// claim makes this process the only user of the store at path, and returns its real path.
func claim(path string) (_ string, unlock func() error, err error) {
	if path, err = createPrivate(path); err != nil {
		return "", nil, err
	}
	lock := flock.New(path + ".lock")
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = errors.New("another process is using the store; stop that one, or use `store postgres` for several nodes")
	}
	return path, lock.Unlock, err
}

// createPrivate makes sure that the file exists, readable by its owner alone,
// and returns its real path, so that two names for it share one lock.
func createPrivate(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	// Closing any descriptor of a file drops the process's SQLite locks on it, so an existing one is left alone.
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return "", err
		}
	}
	return filepath.EvalSymlinks(path)
}

func sqliteAddress(path string, pragmas ...string) string {
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": pragmas}.Encode(),
	}
	return address.String()
}

// sqliteWriter is the one connection that writes. It keeps its statements prepared.
type sqliteWriter struct {
	*sql.Conn
	path       string
	turn       chan struct{}
	statements map[string]*sql.Stmt
	inserts    map[insertShape]driver.Stmt
	arguments  []driver.NamedValue // reused by each insert
}

func (w *sqliteWriter) write(ctx context.Context, tx *Tx, change func(*Tx) error) error {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Once begun it runs to its end: a context that can be cancelled costs a goroutine a statement.
	tx.ctx, tx.session = context.Background(), w
	if _, err := w.ExecContext(tx.ctx, `BEGIN IMMEDIATE`); err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			// After a full disk SQLite has rolled back already, and this fails harmlessly.
			_, _ = w.Conn.ExecContext(tx.ctx, `ROLLBACK`)
		}
	}()
	if err := change(tx); err != nil {
		return err
	}
	_, err := w.ExecContext(tx.ctx, `COMMIT`)
	committed = err == nil
	return err
}

func (w *sqliteWriter) prepared(ctx context.Context, query string) *sql.Stmt {
	const maxStatements = 256
	statement, ok := w.statements[query]
	if !ok && len(w.statements) < maxStatements {
		// A query that does not prepare reports its error when it is run unprepared.
		if statement, _ = w.PrepareContext(ctx, query); statement != nil {
			w.statements[query] = statement
		}
	}
	return statement
}

func (w *sqliteWriter) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if statement := w.prepared(ctx, query); statement != nil {
		return statement.ExecContext(ctx, args...)
	}
	return w.Conn.ExecContext(ctx, query, args...)
}

func (w *sqliteWriter) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	if statement := w.prepared(ctx, query); statement != nil {
		return statement.QueryRowContext(ctx, args...)
	}
	return w.Conn.QueryRowContext(ctx, query, args...)
}

func (w *sqliteWriter) close() error {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	for _, statement := range w.statements {
		_ = statement.Close()
	}
	for _, insert := range w.inserts {
		_ = insert.Close()
	}
	return w.Close()
}
