// Package faults reloads, stops, starves and restores one gateway, and wants nothing lost.
package faults

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/traffic"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

// site is a gateway on SQLite with its provider and one paying customer.
type site struct {
	*gateway.Gateway
	model       *model.Server
	connections atomic.Int64 // open at the provider
	customer    string
}

func start(t *testing.T, options gateway.Options) *site {
	t.Helper()
	s := &site{model: model.New()}
	provider := httptest.NewUnstartedServer(s.model)
	provider.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		s.connections.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	provider.Start()
	t.Cleanup(provider.Close)
	options.Upstream, options.Extra = provider.URL+"/v1", traffic.Model+options.Extra
	s.Gateway = gateway.Start(t, options)
	s.customer = s.Customer(t, "customer", "1000")
	return s
}

func (s *site) wantServed(t *testing.T) {
	t.Helper()
	traffic.Call(s.Gateway, s.customer, "hello").Want(t, http.StatusOK, traffic.Served)
}

func (s *site) checkBooks(t *testing.T, told map[string]int64) (charges int) {
	t.Helper()
	db := traffic.SQLite(t, traffic.StorePath(s.Gateway))
	var verdict string
	if err := db.QueryRowContext(t.Context(), `PRAGMA integrity_check`).Scan(&verdict); err != nil || verdict != "ok" {
		t.Fatalf("the store is damaged: %s %v", verdict, err)
	}
	return traffic.CheckBooks(t, s.Gateway, db, told)
}

// openStream starts a stream that waits after its first word. finish lets it go on, and wants it whole.
func (s *site) openStream(t *testing.T, client *http.Client, name string) (finish func() traffic.Result) {
	t.Helper()
	goOn, ended := make(chan struct{}), make(chan traffic.Result, 1)
	script := s.model.On(name, model.Turn{Pause: goOn})
	go func() { ended <- traffic.Through(client, s.Gateway, s.customer, name, true) }()
	testenv.Eventually(t, "the stream is open", func() bool { return script.Count() == 1 })
	return func() traffic.Result {
		t.Helper()
		close(goOn)
		return (<-ended).Want(t, http.StatusOK, traffic.Served)
	}
}

// wantNoStart runs a gateway's cmd, which must end with an error that has all the words.
func wantNoStart(t *testing.T, g *gateway.Gateway, cmd *exec.Cmd, words ...string) {
	t.Helper()
	const failed = "loading initial config: "
	before := len(g.Logs())
	g.Launch(t, cmd)
	testenv.Eventually(t, "the start fails", func() bool {
		if strings.Contains(g.Logs()[before:], "serving initial configuration") {
			t.Fatal("the gateway started")
		}
		return strings.Contains(g.Logs()[before:], failed)
	})
	g.Stop()
	_, message, _ := strings.Cut(g.Logs()[before:], failed)
	t.Log(message)
	for _, word := range words {
		if !strings.Contains(message, word) {
			t.Errorf("the error lacks %q", word)
		}
	}
}

// wantRefused runs a command that must fail and say why.
func wantRefused(t *testing.T, g *gateway.Gateway, why string, args ...string) {
	t.Helper()
	if _, err := g.Try(t, args...); err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("%v: want an error with %q, got %v", args, why, err)
	}
}
