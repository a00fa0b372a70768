package faults

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/traffic"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

// limitFiles makes the gateway's writes past that offset fail, in any file, as on a full disk.
func (s *site) limitFiles(t *testing.T, size uint64) {
	t.Helper()
	var limit unix.Rlimit
	must(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, nil, &limit))
	limit.Cur = min(size, limit.Max)
	must(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &limit, nil))
}

func TestFullDisk(t *testing.T) {
	const room = 512 << 10 // enough for the log, and soon too little for the store
	s := start(t, gateway.Options{Extra: "billing {\ncommit_wait 5s\n}\n"})
	load := traffic.Start(t, s.customer, s.Gateway)
	load.Await(t, 5, traffic.Served)
	s.limitFiles(t, room)
	load.Await(t, 1, "charge_pending")
	traffic.Call(s.Gateway, s.customer, "hello").Want(t, http.StatusServiceUnavailable, "store_unavailable")
	s.limitFiles(t, room/4) // a smaller write might still have fitted
	wantRefused(t, s.Gateway, "disk", "credit", "customer", "5")
	if logs := s.Logs(); !strings.Contains(logs, "the store refuses writes") || !strings.Contains(logs, "disk") {
		t.Error("the log does not name the cause")
	}

	t.Log("with room again it recovers, and every call that ran is charged")
	s.limitFiles(t, unix.RLIM_INFINITY)
	load.Await(t, 20, traffic.Served)
	load.Stop()
	load.WantOnly(t, traffic.Served, "store_unavailable", "charge_pending")
	if charges := s.checkBooks(t, load.Told()); charges != s.model.Count() {
		t.Errorf("%d charges for %d calls to the provider", charges, s.model.Count())
	}

	t.Log("killed while the disk is full, it leaves a whole store")
	load = traffic.Start(t, s.customer, s.Gateway)
	load.Await(t, 5, traffic.Served)
	s.limitFiles(t, room)
	testenv.Eventually(t, "the disk is full again", func() bool { return strings.Count(s.Logs(), "the store refuses writes") > 1 })
	s.Kill()
	load.Stop()
	s.Run(t)
	s.checkBooks(t, load.Told())
	s.wantServed(t)
}

func TestReadOnlyDataFolder(t *testing.T) {
	s := start(t, gateway.Options{})
	s.wantServed(t)
	s.Stop()
	path := traffic.StorePath(s.Gateway)
	before := read(t, path)

	cmd := s.Cmd(t, "run")
	if os.Geteuid() == 0 { // file modes do not bind root
		const nobody = 65534
		cmd.Path = filepath.Join(s.Dir, "program")
		must(t, os.WriteFile(cmd.Path, []byte(read(t, s.Options.Binary)), 0o755))
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, filepath.WalkDir(filepath.Dir(s.Dir), func(path string, _ os.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) }))
	}
	must(t, os.Chmod(path, 0o400))
	must(t, os.Chmod(filepath.Dir(path), 0o500))
	wantNoStart(t, s.Gateway, cmd, path, "readonly")
	must(t, os.Chmod(filepath.Dir(path), 0o700))
	must(t, os.Chmod(path, 0o600))

	if read(t, path) != before {
		t.Error("the store changed")
	}
	s.Run(t)
	s.wantServed(t)
	s.checkBooks(t, nil)
}
