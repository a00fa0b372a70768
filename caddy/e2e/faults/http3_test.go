package faults

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/traffic"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func clientAuth(mode string) string { return "tls {\nclient_auth {\nmode " + mode + "\n}\n}" }

// withServerOption reloads with one more line in the shipped `servers` block.
func (e *edge) withServerOption(t *testing.T, option, inSite string) error {
	t.Helper()
	add, edit := gateway.Replace(t, "\tservers {\n", "\tservers {\n"+option+"\n"), edgeEdit(t, "", inSite)
	e.Options.Edit = func(shipped string) string { return edit(add(shipped)) }
	return e.Reload(t)
}

func (e *edge) newQUICCaller(t *testing.T) *caller {
	c := new(caller)
	transport := &http3.Transport{
		TLSClientConfig: e.tls,
		Dial: func(ctx context.Context, _ string, tlsConfig *tls.Config, config *quic.Config) (*quic.Conn, error) {
			c.dials.Add(1)
			return quic.DialAddrEarly(ctx, e.address, tlsConfig, config)
		},
	}
	c.Client = &http.Client{Transport: transport}
	t.Cleanup(func() { _ = transport.Close() })
	return c
}

func TestHTTP3ConnectionsOutliveReloads(t *testing.T) {
	e := startEdge(t, "https", "")
	idle, streaming := e.newQUICCaller(t), e.newQUICCaller(t)
	e.call(t, idle.Client)
	finish := e.openStream(t, streaming.Client, "a long stream")
	e.reload(t, "", "header Configuration second")
	e.reload(t, "", "header Configuration third")
	e.Options.Edit = edgeEdit(t, "", "header Configuration doomed")
	if e.reloadWith(t, "store sqlite Caddyfile/store.db\n") == nil {
		t.Fatal("a configuration with no store started")
	}

	for name, c := range map[string]*caller{"idle": idle, "streaming": streaming, "new": e.newQUICCaller(t)} {
		if by := e.call(t, c.Client).Header.Get("Configuration"); by != "third" || c.dials.Load() != 1 {
			t.Errorf("the %s caller was answered by configuration %q, on connection %d", name, by, c.dials.Load())
		}
	}
	finish()
}

func TestBusyHTTP3CallerMovesAfterTheIdleTimeout(t *testing.T) {
	e := startEdge(t, "https", "")
	e.Options.Edit = func(shipped string) string {
		return edgeEdit(t, "", "")(gateway.Replace(t, "timeouts {\n", "timeouts {\nidle 3s\n")(shipped))
	}
	if err := e.Reload(t); err != nil {
		t.Fatal(err)
	}
	busy := e.newQUICCaller(t)
	finish := e.openStream(t, busy.Client, "a long stream") // so the connection is never idle
	e.reload(t, "", "")
	testenv.Eventually(t, "the caller moves to a new connection", func() bool {
		e.call(t, busy.Client)
		return busy.dials.Load() > 1
	})
	finish()
}

func TestHTTP3TurnedOffAndOn(t *testing.T) {
	e := startEdge(t, "https", "")
	_, port, _ := net.SplitHostPort(e.address)
	announcement := fmt.Sprintf(`h3=":%s"; ma=2592000`, port)
	overTCP := e.newCaller(t, true)
	wantAltSvc := func(want ...string) {
		t.Helper()
		if got := e.call(t, overTCP.Client).Header.Values("Alt-Svc"); !slices.Equal(got, want) {
			t.Errorf("Alt-Svc is %q, want %q", got, want)
		}
	}
	turnOff := func() {
		t.Helper()
		if err := e.withServerOption(t, "protocols h1 h2", ""); err != nil {
			t.Fatal(err)
		}
		wantAltSvc()
	}
	wantAltSvc(announcement)

	finish := e.openStream(t, e.newQUICCaller(t).Client, "a long stream")
	turnOff()
	e.reload(t, "", "header Configuration third")
	wantAltSvc(announcement)
	if by := e.call(t, e.newQUICCaller(t).Client).Header.Get("Configuration"); by != "third" {
		t.Errorf("answered by configuration %q", by)
	}
	turnOff()
	finish()

	var rival net.PacketConn
	testenv.Eventually(t, "the UDP port is free", func() (free bool) {
		rival, _ = net.ListenPacket("udp", e.address)
		return rival != nil
	})
	if err := e.withServerOption(t, "", ""); err == nil || !strings.Contains(err.Error(), "starting HTTP/3 QUIC listener") {
		t.Errorf("reloading while another program has the UDP port: %v", err)
	}
	wantAltSvc()
	_ = rival.Close()
	e.reload(t, "", "")
	e.call(t, e.newQUICCaller(t).Client)
}

func TestHTTP3FollowsTheTLSPolicy(t *testing.T) {
	e := startEdge(t, "https", "")
	wantRefused := func(what string, c *caller) {
		t.Helper()
		testenv.Eventually(t, what+" is refused", func() bool {
			_, err := e.SendWith(c.Client, http.MethodGet, "/healthz", "", "")
			return err != nil
		})
	}
	kept := e.newQUICCaller(t)
	e.call(t, kept.Client)

	e.tls = e.tls.Clone()
	e.tls.CurvePreferences = []tls.CurveID{tls.CurveP256}
	e.reload(t, "", "tls {\ncurves x25519\n}")
	if _, err := e.SendWith(e.newQUICCaller(t).Client, http.MethodGet, "/healthz", "", ""); err == nil {
		t.Error("a curve that the reload dropped was accepted")
	}

	e.reload(t, "", clientAuth("require"))
	wantRefused("a caller with no certificate", kept)
	e.reload(t, "", "")
	testenv.Eventually(t, "callers need no certificate", func() bool {
		return traffic.Through(e.newQUICCaller(t).Client, e.Gateway, e.customer, "hello", false).Outcome == traffic.Served
	})
}

// With client_auth Caddy serves HTTP/3, and it closes an old server's connections when the grace period ends.
func TestHTTP3StreamOutlastsTheGracePeriod(t *testing.T) {
	const grace = 50 * time.Millisecond
	global := fmt.Sprint("grace_period ", grace)
	for name, inSite := range map[string]string{"as shipped": "", "with client_auth": clientAuth("request")} {
		t.Run(name, func(t *testing.T) {
			e := startEdge(t, "https", global)
			e.reload(t, global, inSite)
			finish := e.openStream(t, e.newQUICCaller(t).Client, "a long stream")
			e.reload(t, global, inSite)
			time.Sleep(20 * grace)
			finish()
		})
	}
}

func TestStopEndsHTTP3StreamsAfterTheGracePeriod(t *testing.T) {
	e := startEdge(t, "https", "grace_period 50ms")
	never := make(chan struct{})
	defer close(never)
	script, ended := e.model.On("endless", model.Turn{Pause: never}), make(chan traffic.Result, 1)
	go func() { ended <- traffic.Through(e.newQUICCaller(t).Client, e.Gateway, e.customer, "endless", true) }()
	testenv.Eventually(t, "the stream is open", func() bool { return script.Count() == 1 })

	e.beginStop(t)()
	if r := <-ended; r.Outcome == traffic.Served {
		t.Errorf("the stream ended whole: %s", r.Body)
	}
	e.Run(t)
	e.checkBooks(t, nil)
}
