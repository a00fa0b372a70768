package store_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/scirouter/scirouter/fixtures/testenv"
	"github.com/scirouter/scirouter/modules/internal/store"
	"github.com/scirouter/scirouter/modules/internal/store/storetest"
)

func exec(t *testing.T, db *store.DB, query string, args ...any) {
	t.Helper()
	if _, err := db.Exec(t.Context(), query, args...); err != nil {
		t.Fatal(err)
	}
}

func count(t *testing.T, db *store.DB, rest string) (n int) {
	t.Helper()
	if err := db.QueryRow(t.Context(), `SELECT COUNT(*) FROM `+rest).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want %q", err, cause)
	}
}

func TestTransactions(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		var values []any
		for i := range 150 {
			values = append(values, strings.Repeat("n", i+1), []byte{byte(i)})
		}
		insert := func(tx *store.Tx) error { return tx.InsertRows(`INSERT INTO secrets (name, value)`, 2, values) }
		refusal := errors.New("refused")
		if err := db.Write(t.Context(), func(tx *store.Tx) error { return errors.Join(insert(tx), refusal) }); !errors.Is(err, refusal) || count(t, db, "secrets") != 0 {
			t.Fatalf("a failed transaction left rows: %v", err)
		}
		if err := db.Write(t.Context(), insert); err != nil || count(t, db, "secrets") != 150 {
			t.Fatalf("inserting: %v", err)
		}
		if err := db.Write(t.Context(), insert); !store.IsDuplicate(err) {
			t.Errorf("a second insert: %v", err)
		}
	})
}

func TestReviseBeatsAReadInFlight(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		memo := store.NewMemo[string](db, "test")
		_, err := memo.Get(t.Context(), "k", func(ctx context.Context) (string, error) {
			return "stale", db.Write(ctx, func(tx *store.Tx) error { tx.Revise(); return nil })
		})
		if err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "a value is served from the memo", func() bool {
			loaded := false
			got, _ := memo.Get(t.Context(), "k", func(context.Context) (string, error) { loaded = true; return "fresh", nil })
			if got != "fresh" {
				t.Fatalf("got %q", got)
			}
			return !loaded
		})
	})
}

func TestNodesStartTogether(t *testing.T) {
	url := testenv.Postgres(t).URL
	secrets := make([][]byte, 5)
	var group sync.WaitGroup
	for i := range secrets {
		group.Go(func() {
			db, err := store.OpenPostgres(t.Context(), url)
			if err == nil {
				secrets[i], err = db.Secret(t.Context(), "shared")
				_ = db.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	for _, secret := range secrets {
		if len(secret) != 32 || !bytes.Equal(secret, secrets[0]) {
			t.Fatal("the nodes have different secrets")
		}
	}
}

const markAsNewer = `INSERT INTO schema_version (version_id, is_applied) VALUES (9999, TRUE)`

func TestSQLiteRefusals(t *testing.T) {
	path := filepath.Join(t.TempDir(), "数据 #1?", "100%.db")
	db, err := store.OpenSQLite(t.Context(), path, true)
	if err != nil {
		t.Fatal(err)
	}
	_, err = store.OpenSQLite(t.Context(), path, false)
	wantError(t, err, "another process")

	exec(t, db, markAsNewer)
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadFile(path)
	_, err = store.OpenSQLite(t.Context(), path, false)
	wantError(t, err, "a newer release")
	if after, _ := os.ReadFile(path); len(before) == 0 || !bytes.Equal(before, after) {
		t.Error("the newer store was changed")
	}
	_, err = store.Restore(t.Context(), path, filepath.Join(t.TempDir(), "other.db"))
	wantError(t, err, "a newer release")
}

func TestPostgresRefusals(t *testing.T) {
	url := testenv.Postgres(t).URL
	exec(t, storetest.Postgres(t, url), markAsNewer)
	_, err := store.OpenPostgres(t.Context(), url)
	wantError(t, err, "a newer release")

	err = store.CheckPostgresURL("postgres://user:pass word%zz@host:x/db")
	if wantError(t, err, "percent-encoded"); strings.Contains(err.Error(), "word%") {
		t.Errorf("the password is in %q", err)
	}
}

func TestCopyKeepsEveryType(t *testing.T) {
	from, to := storetest.SQLite(t), storetest.Postgres(t, testenv.Postgres(t).URL)
	for _, db := range []*store.DB{from, to} {
		exec(t, db, `CREATE TABLE sample (word TEXT, number BIGINT, flag BOOLEAN, data BYTEA)`)
	}
	exec(t, from, `INSERT INTO sample VALUES ($1, $2, TRUE, $3), ('', 0, FALSE, $4), (NULL, NULL, NULL, NULL)`, "溶菌酶", int64(1<<62+1), []byte{0, 255}, []byte{})
	if _, err := store.Copy(t.Context(), from, to); err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{
		`word = '溶菌酶' AND number = 4611686018427387905 AND flag AND data = '\x00ff'`,
		`word = '' AND number = 0 AND NOT flag AND data = ''`,
		`word IS NULL AND number IS NULL AND flag IS NULL AND data IS NULL`,
	} {
		if count(t, to, "sample WHERE "+row) != 1 {
			t.Errorf("no row with %s", row)
		}
	}
}
