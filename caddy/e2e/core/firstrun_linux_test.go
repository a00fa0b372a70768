package core

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
)

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	screen = os.NewFile(uintptr(fd), "ptmx")
	t.Cleanup(func() { _ = screen.Close() })
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return screen, terminal
}

// runOnTerminal starts the gateway, and returns what it has shown by the time that it serves.
func runOnTerminal(t *testing.T, g *gateway.Gateway) (shown string, stop func()) {
	t.Helper()
	screen, terminal := openTerminal(t)
	cmd := bareRun(t, g)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	err := cmd.Start()
	_ = terminal.Close()
	if err != nil {
		t.Fatal(err)
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	_ = screen.SetReadDeadline(time.Now().Add(2 * time.Minute))
	for lines := bufio.NewScanner(screen); lines.Scan(); {
		if shown += lines.Text() + "\n"; strings.Contains(shown, "serving initial configuration") {
			return shown, stop
		}
	}
	t.Fatalf("the gateway did not start:\n%s", shown)
	return "", nil
}

func TestFirstRunOnTerminal(t *testing.T) {
	t.Parallel()
	g := gateway.New(t, gateway.Options{})
	shown, stop := runOnTerminal(t, g)
	key, password := checkAnnouncement(t, g, shown)
	if _, err := os.Stat(filepath.Join(g.Dir, "caddy", "scirouter", "first-run.txt")); !os.IsNotExist(err) {
		t.Errorf("the secrets are in a file too: %v", err)
	}

	stop()
	if again, _ := runOnTerminal(t, g); strings.Contains(again, "sk-sci-") || strings.Contains(again, password) {
		t.Errorf("the second start showed:\n%s", again)
	}
	checkKeyWorks(t, g.URL+"/mcp", key)
}
