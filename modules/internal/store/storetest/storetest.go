// Package storetest runs one test against both kinds of store.
package storetest

import (
	"path/filepath"
	"testing"

	"github.com/scirouter/scirouter/fixtures/testenv"
	"github.com/scirouter/scirouter/modules/internal/store"
)

// Each runs test on a new SQLite store and on a new PostgreSQL store.
func Each(t *testing.T, test func(t *testing.T, db *store.DB)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t, testenv.Postgres(t).URL)) })
}

// SQLite opens a new store that closes with the test.
func SQLite(t testing.TB) *store.DB {
	t.Helper()
	db, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "store.db"), false)
	return closing(t, db, err)
}

// Postgres opens the store at url until the test ends. Two calls act as two nodes.
func Postgres(t testing.TB, url string) *store.DB {
	t.Helper()
	db, err := store.OpenPostgres(t.Context(), url)
	return closing(t, db, err)
}

func closing(t testing.TB, db *store.DB, err error) *store.DB {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
