package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

type secrets struct {
	mu     sync.Mutex
	values []string
}

func (g *Gateway) logPath() string { return filepath.Join(g.Dir, "output.log") }

// Logs returns all that the gateway has printed, over all its starts.
func (g *Gateway) Logs() string {
	data, _ := os.ReadFile(g.logPath())
	return string(data)
}

// Secret names values that the log must never hold.
func (g *Gateway) Secret(values ...string) {
	g.secrets.mu.Lock()
	defer g.secrets.mu.Unlock()
	g.secrets.values = append(g.secrets.values, values...)
}

func (g *Gateway) checkLogs(t testing.TB) {
	logs := g.Logs()
	for _, sign := range []string{"DATA RACE", "panic serving", "panic: ", "fatal error: "} {
		if i := strings.Index(logs, sign); i >= 0 {
			t.Errorf("the gateway's log has %q:\n%.6000s", sign, logs[i:])
		}
	}
	for _, secret := range g.secrets.values {
		if strings.Contains(logs, secret) {
			t.Errorf("the gateway logged the secret %q", secret)
		}
	}
	if t.Failed() {
		t.Logf("the end of the gateway's log:\n%s", logs[max(0, len(logs)-4000):])
	}
}
