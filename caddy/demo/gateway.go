package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A gateway is the real program, with the shipped Caddyfile and a store that is thrown away.
type gateway struct {
	url, key, dir string
	cmd           *exec.Cmd
	exited        chan struct{}
}

func startGateway(ctx context.Context, binary string, env ...string) (_ *gateway, err error) {
	g := &gateway{key: rand.Text(), exited: make(chan struct{})}
	if g.dir, err = os.MkdirTemp("", "scirouter-demo-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			g.stop()
		}
	}()
	if binary == "" {
		fmt.Println("\nBuilding the gateway…")
		binary = filepath.Join(g.dir, "caddy.exe") // Windows needs the ending, and the others do not mind
		if output, err := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, "./caddy").CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building ./caddy, from the root of the repository: %w\n%s", err, output)
		}
	}
	address, err := freeAddress(ctx)
	if err != nil {
		return nil, err
	}
	g.url = "http://" + address

	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, "run", "--config", "Caddyfile")
	// Nothing is inherited, so that the user's own settings and keys stay out of it.
	cmd.Env = append([]string{
		"XDG_DATA_HOME=" + filepath.Join(g.dir, "data"), "XDG_CONFIG_HOME=" + g.dir, "CADDY_ADMIN=127.0.0.1:0",
		"SCIROUTER_URL=" + g.url, "SCIROUTER_API_KEY=" + g.key,
	}, env...)
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g.cmd = cmd
	go func() {
		_ = cmd.Wait()
		close(g.exited)
	}()
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return g, conn.Close()
		}
		select {
		case <-g.exited:
			return nil, errors.New("the gateway did not start:\n" + log.String())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (g *gateway) stop() {
	if g.cmd != nil {
		_ = g.cmd.Process.Kill()
		<-g.exited
	}
	_ = os.RemoveAll(g.dir)
}

// post shows a request, sends it, and returns the body of its success.
func (g *gateway) post(ctx context.Context, path, body string) (io.ReadCloser, error) {
	fmt.Printf("> POST %s\n> %s\n\n", path, body)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + g.key}, "Content-Type": {"application/json"}}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		defer func() { _ = res.Body.Close() }()
		refusal, _ := io.ReadAll(res.Body)
		return nil, fmt.Errorf("%s: %s: %s", path, res.Status, refusal)
	}
	return res.Body, nil
}
