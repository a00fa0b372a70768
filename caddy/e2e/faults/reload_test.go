package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/oauthflow"
	"github.com/scirouter/scirouter/caddy/internal/traffic"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func (s *site) goroutines(t *testing.T) (count int, profile string) {
	t.Helper()
	http.DefaultClient.CloseIdleConnections()
	profile = oauthflow.Send(t, http.DefaultClient, http.MethodGet, "http://"+s.Admin+"/debug/pprof/goroutine?debug=1", "").Body
	if _, err := fmt.Sscanf(profile, "goroutine profile: total %d", &count); err != nil {
		t.Fatalf("%v: %.200s", err, profile)
	}
	return count, profile
}

func (s *site) reloadWith(t *testing.T, lines string) error {
	t.Helper()
	s.Options.Extra = traffic.Model + lines
	return s.Reload(t)
}

func TestReloadsUnderLoad(t *testing.T) {
	s := start(t, gateway.Options{})
	scarce := s.KeyWith(t, gateway.Fields{"rate": "1/1h"}).Key
	traffic.Call(s.Gateway, scarce, "hello").Want(t, http.StatusOK, traffic.Served)
	before, _ := s.goroutines(t)

	load := traffic.Start(t, s.customer, s.Gateway)
	var streams []func() traffic.Result
	for i := range 20 {
		streams = append(streams, s.openStream(t, fmt.Sprint("stream ", i)))
		if err := s.reloadWith(t, fmt.Sprintf("contact ops%d@example.org\n", i)); err != nil {
			t.Fatal(err)
		}
		load.Await(t, 40, traffic.Served)
	}
	// The first fails as it is read; the second only as it starts, beside the running one.
	for lines, why := range map[string]string{"locale klingon\n": "use en or zh", "store sqlite Caddyfile/store.db\n": "not a directory"} {
		if err := s.reloadWith(t, lines); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("reloading with %q: %v", lines, err)
		}
		load.Await(t, 4, traffic.Served)
	}
	load.Stop()
	told := load.Told()
	for _, finish := range streams {
		r := finish()
		told[r.RequestID] = r.Told
	}
	load.WantOnly(t, traffic.Served)
	if r := traffic.Call(s.Gateway, scarce, "hello"); r.Status != http.StatusTooManyRequests {
		t.Errorf("the limit was reset: %+v", r)
	}
	if charges := s.checkBooks(t, told); charges != len(told)+1 || charges != s.model.Count() {
		t.Errorf("%d charges, %d told under load, %d calls to the provider", charges, len(told), s.model.Count())
	}

	// One more reload retires the last configuration's idle connections to the provider.
	if err := s.reloadWith(t, ""); err != nil {
		t.Fatal(err)
	}
	// The wait is shorter than the idle timeout, which would hide a leak.
	for deadline := time.Now().Add(45 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		after, profile := s.goroutines(t)
		if after <= before+2 && s.connections.Load() == 0 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d connections to the provider, and %d goroutines where there were %d:\n%s", s.connections.Load(), after, before, profile)
		}
	}
}

func TestStopLetsStreamsFinish(t *testing.T) {
	s := start(t, gateway.Options{})
	older := s.openStream(t, "opened before a reload")
	if err := s.Reload(t); err != nil {
		t.Fatal(err)
	}
	newer, stopped := s.openStream(t, "opened after it"), make(chan struct{})
	go func() {
		defer close(stopped)
		s.Stop()
	}()
	testenv.Eventually(t, "new callers are turned away", func() bool {
		_, err := s.Send(http.MethodGet, "/healthz", "", "")
		return err != nil
	})
	first := newer()
	time.Sleep(time.Second) // time to exit too early, now that the running configuration is idle
	second := older()
	<-stopped

	s.Run(t)
	if charges := s.checkBooks(t, map[string]int64{first.RequestID: first.Told, second.RequestID: second.Told}); charges != 2 {
		t.Errorf("%d charges", charges)
	}
}
