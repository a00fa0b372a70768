package core

import (
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/caddy/internal/oauthflow"
)

// bareRun is `caddy run` with none of the gateway's variables but its address.
// Its upstreams are then the real ones, so no test may call a tool or a model.
func bareRun(t *testing.T, g *gateway.Gateway) *exec.Cmd {
	cmd := g.Cmd(t, "run")
	cmd.Env = slices.DeleteFunc(cmd.Env, func(pair string) bool {
		return strings.HasPrefix(pair, "SCIROUTER_") && !strings.HasPrefix(pair, "SCIROUTER_URL=")
	})
	return cmd
}

func checkKeyWorks(t *testing.T, url, key string) {
	t.Helper()
	if tools := (mcpcall.Client{URL: url, Key: key}).Tools(t); !slices.Contains(tools, "fetch_page") {
		t.Errorf("%s offers %v", url, tools)
	}
}

// checkAnnouncement uses the line and the password that a first start gave.
func checkAnnouncement(t *testing.T, g *gateway.Gateway, text string) (key, password string) {
	t.Helper()
	lines := regexp.MustCompile(`claude mcp add --transport http scirouter (\S+) --header "Authorization: Bearer (sk-sci-\S+)"`).FindAllStringSubmatch(text, -1)
	passwords := regexp.MustCompile(`Password: +(\S+)`).FindAllStringSubmatch(text, -1)
	if len(lines) != 1 || len(passwords) != 1 || lines[0][1] != g.URL+"/mcp" {
		t.Fatalf("want one line for %s/mcp and one password in:\n%s", g.URL, text)
	}
	key, password = lines[0][2], passwords[0][1]
	g.Secret(key, password)
	checkKeyWorks(t, lines[0][1], key)
	oauthflow.SignIn(t, &http.Client{}, g.URL, "owner", password)
	return key, password
}

func TestFirstRunWithoutTerminal(t *testing.T) {
	t.Parallel()
	g := gateway.New(t, gateway.Options{})
	g.Launch(t, bareRun(t, g))()
	var path string
	for line := range strings.Lines(g.Logs()) {
		if strings.Contains(line, "first API key") {
			path = gjson.Get(line, "file").Str
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		t.Fatalf("the log names no file: %v", err)
	}
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	key, _ := checkAnnouncement(t, g, readFile(t, path))

	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	g.Kill()
	g.Launch(t, bareRun(t, g))()
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("the second start wrote the file again: %v", err)
	}
	checkKeyWorks(t, g.URL+"/mcp", key)
}
