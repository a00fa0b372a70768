package faults

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/caddy/internal/oauthflow"
	"github.com/scirouter/scirouter/caddy/internal/traffic"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func write(t *testing.T, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "store.db")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// fromNewerRelease returns a copy of a store that claims a later format.
func fromNewerRelease(t *testing.T, store string) (path string) {
	t.Helper()
	path = write(t, store)
	_, err := traffic.SQLite(t, path).ExecContext(t.Context(), `INSERT INTO schema_version (version_id, is_applied) VALUES (9999, 1)`)
	must(t, err)
	return path
}

func TestBackupAndRestore(t *testing.T) {
	s := start(t, gateway.Options{})
	path, backup := traffic.StorePath(s.Gateway), filepath.Join(t.TempDir(), "备份 #1.db")
	load := traffic.Start(t, s.customer, s.Gateway)
	load.Await(t, 50, traffic.Served)
	toldBefore := load.Told()
	s.Command(t, "backup", backup)
	load.Await(t, 20, traffic.Served)
	load.Stop()
	load.WantOnly(t, traffic.Served)
	later := s.KeyWith(t, gateway.Fields{}).Key
	if info, err := os.Stat(backup); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is not private: %v %v", info, err)
	}
	wantRefused(t, s.Gateway, "exists", "backup", backup)
	wantRefused(t, s.Gateway, "another process is using the store", "restore", backup)

	s.Kill() // leaves a write-ahead log, which must not be applied to the restored file
	good, before := read(t, backup), read(t, path)+read(t, path+"-wal")
	for _, broken := range []string{"", "not a database", good[:len(good)/2], good[:8192] + strings.Repeat("x", 8192) + good[16384:]} {
		wantRefused(t, s.Gateway, "not a usable SciRouter backup", "restore", write(t, broken))
	}
	wantRefused(t, s.Gateway, "a newer release", "restore", fromNewerRelease(t, good))
	if read(t, path)+read(t, path+"-wal") != before {
		t.Fatal("a refused restore changed the store")
	}

	var restored struct{ Kept string }
	s.JSON(t, &restored, "restore", backup)
	s.Run(t)
	if charges := s.checkBooks(t, toldBefore); charges >= len(load.Told()) {
		t.Errorf("%d charges, of which some were made after the backup", charges)
	}
	traffic.CheckBooks(t, s.Gateway, traffic.SQLite(t, restored.Kept), load.Told())
	s.wantServed(t)
	traffic.Call(s.Gateway, later, "hello").Want(t, http.StatusUnauthorized, "invalid_api_key")

	t.Log("a restore on a new machine")
	fresh := gateway.New(t, s.Options)
	fresh.Command(t, "restore", backup)
	fresh.Run(t)
	traffic.Call(fresh, s.customer, "hello").Want(t, http.StatusOK, traffic.Served)
}

func TestUnusableStoresAreRefusedUntouched(t *testing.T) {
	s := start(t, gateway.Options{})
	path := traffic.StorePath(s.Gateway)
	refuse := func(path, why string) {
		t.Helper()
		before, _ := os.ReadFile(path)
		g := gateway.New(t, gateway.Options{Extra: "store sqlite " + path + "\n"})
		wantNoStart(t, g, g.Cmd(t, "run"), path, why)
		if after, _ := os.ReadFile(path); string(after) != string(before) {
			t.Errorf("%s changed", path)
		}
	}
	refuse(path, "another process is using the store")
	s.wantServed(t)
	s.Stop()
	refuse(fromNewerRelease(t, read(t, path)), "a newer release")
	refuse(write(t, strings.Repeat("someone's notes\n", 100)), "not a database")
	refuse(filepath.Join(write(t, ""), "store.db"), "not a directory")
}

func TestMoveToPostgres(t *testing.T) {
	postgres := testenv.Postgres(t)
	s := start(t, gateway.Options{})
	load := traffic.Start(t, s.customer, s.Gateway)
	load.Await(t, 150, traffic.Served) // more rows than one statement inserts
	load.Stop()
	first := traffic.Call(s.Gateway, s.customer, "once", "Idempotency-Key", "order-1").Want(t, http.StatusOK, traffic.Served)
	capped, revoked := s.KeyWith(t, gateway.Fields{"cap": "0.0005"}), s.KeyWith(t, gateway.Fields{})
	traffic.Call(s.Gateway, capped.Key, "hello").Want(t, http.StatusOK, traffic.Served)
	s.Action(t, "key/revoke", gateway.Fields{"id": revoked.ID}, nil)
	user, app := oauthflow.SignIn(t, http.DefaultClient, s.URL, "owner", s.Password), oauthflow.Register(t, http.DefaultClient, s.URL)
	tokens := app.Connect(t, user, s.URL, s.URL+"/mcp", "")
	usage := s.Command(t, "usage", "--user", "customer", "--json")

	wantRefused(t, s.Gateway, "another process is using the store", "move-to-postgres", postgres.URL)
	s.Stop()
	s.Command(t, "move-to-postgres", postgres.URL)
	wantRefused(t, s.Gateway, "has users already", "move-to-postgres", postgres.URL)
	must(t, os.Remove(traffic.StorePath(s.Gateway)))
	s.Options.Extra += "store postgres " + postgres.URL + "\n"
	s.Run(t)

	sent := s.model.Count()
	if again := traffic.Call(s.Gateway, s.customer, "once", "Idempotency-Key", "order-1"); again.RequestID != first.RequestID || s.model.Count() != sent {
		t.Errorf("the repeat ran again: %+v", again)
	}
	if charges := traffic.CheckBooks(t, s.Gateway, traffic.Postgres(t, postgres.URL), load.Told()); charges != sent {
		t.Errorf("%d charges for %d calls", charges, sent)
	}
	_, balance, found := strings.Cut(usage, `"balance_quota"`)
	if after := s.Command(t, "usage", "--user", "customer", "--json"); !found || !strings.HasSuffix(after, balance) {
		t.Errorf("before the move %s, after it %s", usage, after)
	}
	s.wantServed(t)
	traffic.Call(s.Gateway, capped.Key, "hello").Want(t, http.StatusPaymentRequired, "insufficient_quota")
	traffic.Call(s.Gateway, revoked.Key, "hello").Want(t, http.StatusUnauthorized, "invalid_api_key")
	mcpcall.Client{URL: s.URL + "/mcp", Key: tokens.Access}.Tools(t)
	app.Refresh(t, s.URL, tokens.Refresh).Must(t)
	oauthflow.SignIn(t, http.DefaultClient, s.URL, "owner", s.Password)
	wantRefused(t, s.Gateway, "pg_dump", "backup", filepath.Join(t.TempDir(), "backup.db"))
}
