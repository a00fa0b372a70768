// Package gateway runs the built binary for end-to-end tests, with the shipped Caddyfile.
package gateway

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/scirouter/scirouter/fixtures/sources"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

// Options are a test's changes to the shipped configuration.
type Options struct {
	// Extra is added to the scirouter block.
	Extra string
	// Env holds further NAME=value pairs, which replace the harness's own.
	Env []string
	// Upstream is the URL of provider default, with its /v1. Default: a stand-in that answers 503.
	Upstream string
	// Edit changes the shipped Caddyfile's text, or replaces it.
	Edit func(shipped string) string
	// Key and Password are the owner's. Default: random.
	Key, Password string
	// Binary is the program to run. Default: Binary(t).
	Binary string
}

// Gateway is a running process. It stops with the test that started it, which
// fails if the process raced, panicked or logged one of its secrets.
type Gateway struct {
	URL      string // http://localhost:port
	Port     int
	Admin    string // host:port
	Key      string // the owner's first key
	Password string // the owner's
	Dir      string // its working folder, which also holds its data
	Options  Options

	// Sources stands in for every source and for web_search, unless Extra has a block for it.
	Sources    *sources.Server
	SourcesURL string

	deadEnd string
	secrets secrets
	process *os.Process
	exited  chan struct{}
}

// Start runs a gateway and waits until it serves.
func Start(t testing.TB, options Options) *Gateway {
	t.Helper()
	g := New(t, options)
	g.Run(t)
	return g
}

// New prepares a gateway, so that a test can use its address and folder before Run.
func New(t testing.TB, options Options) *Gateway {
	t.Helper()
	deadEnd := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the test has no stand-in for this upstream", http.StatusServiceUnavailable)
	}))
	t.Cleanup(deadEnd.Close)
	if options.Binary == "" {
		options.Binary = Binary(t)
	}
	g := &Gateway{
		Port: testenv.FreePort(t), Admin: fmt.Sprintf("127.0.0.1:%d", testenv.FreePort(t)),
		Key: cmp.Or(options.Key, "sk-sci-"+rand.Text()), Password: cmp.Or(options.Password, rand.Text()),
		Dir: t.TempDir(), Options: options, deadEnd: deadEnd.URL,
	}
	g.URL = fmt.Sprintf("http://localhost:%d", g.Port)
	g.Sources = sources.New()
	standIn := httptest.NewServer(g.Sources)
	t.Cleanup(standIn.Close)
	g.SourcesURL = standIn.URL
	g.Secret(g.Key, g.Password)
	t.Cleanup(func() {
		g.Kill()
		g.checkLogs(t)
	})
	return g
}

// Cmd returns the binary's command with the gateway's folder and variables. It
// writes the Caddyfile anew, from g.Options.
func (g *Gateway) Cmd(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	shipped, err := os.ReadFile(testenv.Path(t, "Caddyfile"))
	if err != nil {
		t.Fatal(err)
	}
	caddyfile := string(shipped)
	if g.Options.Edit != nil {
		caddyfile = g.Options.Edit(caddyfile)
	}
	if err := os.WriteFile(filepath.Join(g.Dir, "Caddyfile"), []byte(caddyfile), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(g.Options.Binary, args...)
	cmd.Dir = g.Dir
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + g.Dir, "XDG_DATA_HOME=" + g.Dir, "XDG_CONFIG_HOME=" + g.Dir,
		"GORACE=atexit_sleep_ms=0", "CADDY_ADMIN=" + g.Admin,
		"SCIROUTER_URL=" + g.URL, "SCIROUTER_API_KEY=" + g.Key, "SCIROUTER_OWNER_PASSWORD=" + g.Password,
		"SCIROUTER_UPSTREAM_URL=" + cmp.Or(g.Options.Upstream, g.deadEnd+"/v1"),
		"SCIROUTER_EXTRA=" + g.standIns() + g.Options.Extra,
	}, g.Options.Env...)
	testenv.DieWithParent(cmd)
	return cmd
}

// standIns returns the lines that point default upstreams, where Extra does not set them, at loopback.
func (g *Gateway) standIns() string {
	return sources.Missing(g.SourcesURL, g.Options.Extra)
}

// Run starts the process, also after Kill or Stop, and waits until it serves.
// args follow `caddy run`.
func (g *Gateway) Run(t testing.TB, args ...string) {
	t.Helper()
	g.Launch(t, g.Cmd(t, append([]string{"run"}, args...)...))()
}

// Launch starts cmd as the gateway's process, and returns a function that waits until it serves.
func (g *Gateway) Launch(t testing.TB, cmd *exec.Cmd) (wait func()) {
	t.Helper()
	const ready = "serving initial configuration"
	starts := strings.Count(g.Logs(), ready)
	log, err := os.OpenFile(g.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	g.process, g.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return func() {
		t.Helper()
		testenv.Eventually(t, "the gateway serves", func() bool {
			select {
			case <-exited:
				t.Fatalf("the gateway ended:\n%s", g.Logs())
			default:
			}
			return strings.Count(g.Logs(), ready) > starts
		})
	}
}

// PID returns the id of the running process.
func (g *Gateway) PID() int { return g.process.Pid }

// Kill ends the process at once, as kill -9 does.
func (g *Gateway) Kill() { g.end(syscall.SIGKILL) }

// Stop sends SIGTERM, and waits for the process to end.
func (g *Gateway) Stop() { g.end(syscall.SIGTERM) }

func (g *Gateway) end(signal os.Signal) {
	if g.process != nil {
		_ = g.process.Signal(signal)
		<-g.exited
	}
}

// Restart kills the process if it runs, and starts it again on the same store and address.
func (g *Gateway) Restart(t testing.TB) {
	t.Helper()
	g.Kill()
	g.Run(t)
}

// Reload applies g.Options to the running process.
func (g *Gateway) Reload(t testing.TB) error {
	t.Helper()
	if output, err := g.Cmd(t, "reload", "--force").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// Replace returns an Options.Edit that changes old to replacement, and fails the test where there is none.
func Replace(t testing.TB, old, replacement string) func(string) string {
	return func(caddyfile string) string {
		if !strings.Contains(caddyfile, old) {
			t.Fatalf("the shipped Caddyfile has no %q", old)
		}
		return strings.ReplaceAll(caddyfile, old, replacement)
	}
}

// Global returns an Options.Edit that adds global options, and with them keeps
// the gateway on loopback and out of the trust store.
func Global(t testing.TB, options string) func(string) string {
	return Replace(t, "\n\tscirouter {", "\ndefault_bind 127.0.0.1\nskip_install_trust\n"+options+"\n\tscirouter {")
}
