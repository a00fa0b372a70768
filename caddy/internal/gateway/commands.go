package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// Try runs `caddy scirouter args…`. Its error holds what the command said.
func (g *Gateway) Try(t testing.TB, args ...string) (string, error) {
	t.Helper()
	var stderr bytes.Buffer
	cmd := g.Cmd(t, append([]string{"scirouter"}, args...)...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("caddy scirouter %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(output), err
}

// Command is Try for a command that must succeed.
func (g *Gateway) Command(t testing.TB, args ...string) string {
	t.Helper()
	output, err := g.Try(t, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return output
}

// JSON runs a command with --json, and decodes what it prints into out.
func (g *Gateway) JSON(t testing.TB, out any, args ...string) {
	t.Helper()
	if output := g.Command(t, append(args, "--json")...); json.Unmarshal([]byte(output), out) != nil {
		t.Fatalf("%v printed %s", args, output)
	}
}

// Key is a new API key.
type Key struct{ ID, Key string }

// NewKey runs `key create` with flags.
func (g *Gateway) NewKey(t testing.TB, flags ...string) (key Key) {
	t.Helper()
	g.JSON(t, &key, append([]string{"key", "create"}, flags...)...)
	g.Secret(key.Key)
	return key
}

// NewUser makes a user with no credit, and returns their password.
func (g *Gateway) NewUser(t testing.TB, name string) string {
	t.Helper()
	var user struct{ Password string }
	g.JSON(t, &user, "user", "create", name)
	g.Secret(user.Password)
	return user.Password
}

// Reply is a whole HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes a request to a path of the gateway, with key as its bearer unless
// that is empty. headers are pairs of name and value. It may be called from any goroutine.
func (g *Gateway) Send(method, path, key, body string, headers ...string) (Reply, error) {
	return g.SendWith(http.DefaultClient, method, path, key, body, headers...)
}

// SendWith is Send through the caller's own connections.
func (g *Gateway) SendWith(client *http.Client, method, path, key, body string, headers ...string) (Reply, error) {
	req, err := http.NewRequest(method, g.URL+path, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := client.Do(req)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	return Reply{resp.StatusCode, resp.Header, string(data)}, err
}

// Do is Send for a request that must get a reply.
func (g *Gateway) Do(t testing.TB, method, path, key, body string, headers ...string) Reply {
	t.Helper()
	reply, err := g.Send(method, path, key, body, headers...)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}
