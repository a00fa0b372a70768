package gateway

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/fixtures/testenv"
)

// Memory returns the process's resident memory in MB.
func (g *Gateway) Memory(t testing.TB) int { return g.megabytes(t, "VmRSS:") }

// PeakMemory returns the most that Memory has been.
func (g *Gateway) PeakMemory(t testing.TB) int { return g.megabytes(t, "VmHWM:") }

func (g *Gateway) megabytes(t testing.TB, field string) int {
	t.Helper()
	testenv.Linux(t, "memory is read from /proc")
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.PID()))
	if err != nil {
		t.Fatal(err)
	}
	var kibibytes int
	_, value, _ := strings.Cut(string(status), field)
	if _, err := fmt.Sscan(value, &kibibytes); err != nil {
		t.Fatal(err)
	}
	return kibibytes * 1024 / 1_000_000
}
