package core

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

// The directives stand in the wrong order on purpose: the plugin fixes it.
const stockRoutes = `
	log
	handle_path /files/* {
		file_server
		key_limit
		api_key
	}
	handle /whoami {
		respond "{scirouter.key.user} {scirouter.key.name} {scirouter.key.tier} {http.auth.user.id} [{header.Authorization}{header.X-Api-Key}]"
		api_key
	}
	handle /open {
		api_key optional
		key_limit {
			rate 2/1m
		}
		respond "open"
	}
	handle /unguarded {
		key_limit
		respond "served"
	}
	handle /broken {
		api_key
		error 500
	}
	handle /mcp {`

func errorCode(t *testing.T, reply gateway.Reply) string {
	t.Helper()
	var body struct {
		Error struct{ Message, Type, Code string }
	}
	if json.Unmarshal([]byte(reply.Body), &body) != nil || body.Error.Message == "" || body.Error.Type == "" {
		t.Fatalf("not an OpenAI error: %d %s", reply.Status, reply.Body)
	}
	return fmt.Sprint(reply.Status, " ", body.Error.Code)
}

func TestGuardsInFrontOfStockHandlers(t *testing.T) {
	g := gateway.Start(t, gateway.Options{Edit: gateway.Replace(t, "\thandle /mcp {", stockRoutes)})
	if err := os.WriteFile(filepath.Join(g.Dir, "note.txt"), []byte("hello"), 0o600); err != nil {
		t.Fatal(err)
	}
	get := func(key string, headers ...string) gateway.Reply {
		return g.Do(t, "GET", "/files/note.txt", key, "", headers...)
	}
	refused := func(t *testing.T, reply gateway.Reply, want string) {
		t.Helper()
		if got := errorCode(t, reply); got != want || reply.Header.Get("X-Request-Id") == "" {
			t.Errorf("got %s with headers %v, want %s", got, reply.Header, want)
		}
	}

	t.Run("credentials", func(t *testing.T) {
		for _, reply := range []gateway.Reply{get(g.Key), get("", "X-Api-Key", g.Key), get("", "Authorization", "bearer   "+g.Key)} {
			if reply.Body != "hello" {
				t.Errorf("got %d %s", reply.Status, reply.Body)
			}
		}
		refused(t, get(""), "401 invalid_api_key")
		refused(t, get(g.Key+"x"), "401 invalid_api_key")
		refused(t, g.Do(t, "GET", "/files/note.txt?api_key=in-a-url", "", ""), "401 invalid_api_key")
	})
	t.Run("placeholders are set and the credential goes no further", func(t *testing.T) {
		g.Command(t, "team", "create", "核验组", "--retrieval", "verify")
		key := g.NewKey(t, "--name", "{env.HOME}", "--team", "核验组")
		body := g.Do(t, "GET", "/whoami", key.Key, "", "X-Api-Key", key.Key).Body
		if !strings.HasPrefix(body, "owner {env.HOME} verify usr_") || !strings.HasSuffix(body, "[]") {
			t.Errorf("got %q", body)
		}
	})
	t.Run("revocation, expiry and disabling", func(t *testing.T) {
		g.NewUser(t, "tester")
		key := g.NewKey(t, "--user", "Tester")
		for _, step := range []struct {
			command []string
			status  int
		}{
			{[]string{"user", "list"}, 200},
			{[]string{"user", "disable", "tester"}, 403},
			{[]string{"user", "enable", "tester"}, 200},
			{[]string{"key", "revoke", key.ID}, 401},
		} {
			if g.Command(t, step.command...); get(key.Key).Status != step.status {
				t.Errorf("after %v: want %d", step.command, step.status)
			}
		}
		brief := g.NewKey(t, "--expires", "1s")
		testenv.Eventually(t, "the key expires", func() bool { return strings.Contains(get(brief.Key).Body, "expired") })
	})
	t.Run("a key's own rate", func(t *testing.T) {
		key := g.NewKey(t, "--rate", "3/1h")
		for range 3 {
			if reply := get(key.Key); reply.Status != http.StatusOK {
				t.Fatalf("within the rate: %d", reply.Status)
			}
		}
		reply := get(key.Key)
		refused(t, reply, "429 rate_limit_exceeded")
		if wait := reply.Header.Get("Retry-After"); len(wait) != 4 || wait > "3600" {
			t.Errorf("Retry-After: %q", wait)
		}
	})
	t.Run("callers with no key count by address", func(t *testing.T) {
		refused(t, g.Do(t, "GET", "/open", "wrong-key", ""), "401 invalid_api_key")
		for i, want := range []int{200, 200, 429} {
			if reply := g.Do(t, "GET", "/open", "", "", "X-Forwarded-For", fmt.Sprint("192.0.2.", i)); reply.Status != want {
				t.Errorf("request %d: got %d, want %d", i, reply.Status, want)
			}
		}
	})
	t.Run("a step that lacks an earlier one refuses", func(t *testing.T) {
		if got := errorCode(t, g.Do(t, "GET", "/unguarded", g.Key, "")); got != "500 misconfigured" {
			t.Error(got)
		}
	})
	t.Run("a logged 5xx hides the key", func(t *testing.T) {
		g.Do(t, "GET", "/broken", "", "", "X-Api-Key", g.Key)
		testenv.Eventually(t, "the error is logged", func() bool { return strings.Contains(g.Logs(), `"uri":"/broken"`) })
		if strings.Contains(g.Logs(), g.Key) {
			t.Error("the key is in the log")
		}
	})
	t.Run("a localhost site", func(t *testing.T) {
		if !strings.Contains(g.Do(t, "GET", "/files/note.txt", g.Key, "", "Host", "127.0.0.1").Body, "hello") {
			t.Error("127.0.0.1 is not served")
		}
		if reply := get(g.Key, "Host", "other.example"); reply.Status != http.StatusMisdirectedRequest {
			t.Errorf("another host got %d", reply.Status)
		}
		if reply := g.Do(t, "GET", "/nothing", "", ""); reply.Status != http.StatusNotFound {
			t.Errorf("an unknown path got %d", reply.Status)
		}
		if resp, err := http.Get(fmt.Sprintf("http://127.0.0.2:%d/", g.Port)); err == nil {
			_ = resp.Body.Close()
			t.Error("it listens beyond 127.0.0.1")
		}
	})
}
