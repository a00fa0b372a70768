// Package loop tests /v1 in the built binary: the proxy, its failover and the
// hosted tool loop, against scripted providers.
package loop

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/site"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

const (
	providerKey = "sk-provider-secret-0123456789"
	hosted      = `"tools":[{"type":"mcp","server_label":"scirouter"}]`
	ownFunction = `{"type":"function","function":{"name":"weather","parameters":{"type":"object"}}}`
)

// A token costs one quota as input and two as output, so the stand-in's usual
// call costs roundCost.
const roundCost = model.DefaultInput + 2*model.DefaultOutput

const config = `
provider main {
	url MAIN/v1
	key ` + providerKey + `
}
provider backup {
	url BACKUP/v1
}
provider quirky {
	url BACKUP/v1/
	key ` + providerKey + `
	key_header api-key
	header X-Title gateway
	allow service_tier
	final_round none
	no_usage_option
}
provider dead {
	url DEAD/v1
}
provider impatient {
	url MAIN/v1
	failover_after 300ms
}
provider strict {
	url MAIN/v1
	timeout 300ms
	endpoints chat
}
model priced {
	price 1 2
	upstream main their-name
}
model quirky {
	price 1 2 0.5
	upstream quirky
}
model strict {
	upstream strict
}
model pair/* {
	upstream main *
	upstream backup *
}
model toolless {
	upstream main {
		no_tools
	}
	upstream backup
}
model dead-first {
	upstream dead
	upstream backup
}
model dead {
	upstream dead
}
tool fetch_page {
	allow_network 127.0.0.1/32
	site_rate 6000/1m
	site_concurrency 64
}
`

// pairs and slowPairs are models with two upstreams. Each test that makes the
// first one rest has its own.
var (
	pairs     = []string{"throttled", "all-throttled", "failing", "cut", "refusing", "account", "pinned", "early-error"}
	slowPairs = []string{"slow-false", "slow-true"}
)

// world is a gateway and the servers around it.
type world struct {
	*gateway.Gateway
	main, backup *model.Server
	mainURL      string
	site         *site.Site
	siteURL      string
	prefix       string // of the paths that are called
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func newWorld(t *testing.T) *world {
	w := &world{main: model.New(), backup: model.New(), site: site.New()}
	w.mainURL, w.siteURL = serve(t, w.main), serve(t, w.site)
	return w
}

// TestV1 runs every scenario that the shipped Caddyfile serves, on one gateway.
func TestV1(t *testing.T) {
	w := newWorld(t)
	extra := config
	for _, name := range pairs {
		extra += "model " + name + " {\n price 1 2\n upstream main\n upstream backup\n}\n"
	}
	for _, name := range slowPairs {
		extra += "model " + name + " {\n upstream impatient\n upstream backup\n}\n"
	}
	dead := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	extra = strings.NewReplacer("MAIN", w.mainURL, "BACKUP", serve(t, w.backup), "DEAD", dead).Replace(extra)
	w.Gateway = gateway.Start(t, gateway.Options{Extra: extra, Upstream: w.mainURL + "/v1", Env: []string{"SCIROUTER_UPSTREAM_KEY=" + providerKey}})
	w.Secret(providerKey, "TestV1/") // every prompt starts so
	for _, scenarios := range []map[string]scenario{proxyScenarios, failoverScenarios, loopScenarios, boundScenarios, sdkScenarios, corpusScenarios} {
		for name, run := range scenarios {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, w)
			})
		}
	}
}

type scenario func(*testing.T, *world)

// bothWays runs a scenario streamed and not.
func bothWays(run func(t *testing.T, w *world, stream bool)) scenario {
	return func(t *testing.T, w *world) {
		t.Run("whole", func(t *testing.T) { run(t, w, false) })
		t.Run("streamed", func(t *testing.T) { run(t, w, true) })
	}
}

// chatBody returns a request whose prompt is the test's name, by which the
// stand-ins choose their script.
func chatBody(t *testing.T, modelName string, stream bool, members ...string) string {
	return fmt.Sprintf(`{"model":%q,"stream":%v,"messages":[{"role":"user","content":%q}]%s}`,
		modelName, stream, t.Name(), strings.Join(append([]string{""}, members...), ","))
}

func (w *world) fetch(path string) model.Call {
	return model.Call{Name: "fetch_page", Arguments: `{"url":"` + w.siteURL + path + `"}`}
}

func calls(all ...model.Call) model.Turn { return model.Turn{Calls: all} }

// open sends a request with the first key; headers are names and values in turn.
func (w *world) open(ctx context.Context, t *testing.T, method, path, body string, headers ...string) *http.Response {
	t.Helper()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, w.URL+w.prefix+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+w.Key)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

// reply is a whole reply, streamed or not.
type reply struct {
	status int
	header http.Header
	body   string
	chunks []gjson.Result // of a stream, without [DONE]; else the one object
}

func (w *world) do(t *testing.T, method, path, body string, headers ...string) reply {
	t.Helper()
	response := w.open(t.Context(), t, method, path, body, headers...)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	r := reply{status: response.StatusCode, header: response.Header, body: string(data)}
	if json.Valid(data) {
		r.chunks = append(r.chunks, gjson.ParseBytes(data))
		return r
	}
	for line := range bytes.Lines(data) {
		if chunk, ok := bytes.CutPrefix(line, []byte("data: {")); ok {
			r.chunks = append(r.chunks, gjson.Parse("{"+string(chunk)))
		}
	}
	return r
}

func (w *world) chat(t *testing.T, body string, headers ...string) reply {
	t.Helper()
	return w.do(t, http.MethodPost, "/v1/chat/completions", body, headers...)
}

// get returns a part of the reply, or of the stream's last chunk that has it.
func (r reply) get(path string) (found gjson.Result) {
	for _, chunk := range r.chunks {
		if value := chunk.Get(path); value.Type != gjson.Null {
			found = value
		}
	}
	return found
}

func (r reply) text() string {
	var text strings.Builder
	for _, chunk := range r.chunks {
		text.WriteString(chunk.Get("choices.0.delta.content").Str + chunk.Get("choices.0.message.content").Str)
	}
	return text.String()
}

func (r reply) toolCalls() gjson.Result {
	if whole := r.get("choices.0.message.tool_calls"); whole.Exists() {
		return whole
	}
	return r.get("choices.0.delta.tool_calls")
}

// answered checks for a success with that text.
func (r reply) answered(t *testing.T, text string) {
	t.Helper()
	if r.status != http.StatusOK || r.text() != text || r.get("error").Exists() || len(r.chunks) > 1 && !strings.HasSuffix(r.body, "data: [DONE]\n\n") {
		t.Fatalf("want the answer %q, got %d %.3000s", text, r.status, r.body)
	}
}

func (r reply) refused(t *testing.T, status int, code string) {
	t.Helper()
	if r.status != status || r.get("error.code").Str != code || r.get("error.message").Str == "" {
		t.Fatalf("want %d %s, got %d %.3000s", status, code, r.status, r.body)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s lacks %q: %.2000s", what, want, got)
	}
}

// closed waits for a channel to close.
func closed(t *testing.T, what string, signal <-chan struct{}) {
	t.Helper()
	testenv.Eventually(t, what, func() bool {
		select {
		case <-signal:
			return true
		default:
			return false
		}
	})
}

// readUntil reads a stream until it has held the text.
func readUntil(t *testing.T, body io.Reader, text string) {
	t.Helper()
	var seen []byte
	for buffer := make([]byte, 4096); !bytes.Contains(seen, []byte(text)); {
		n, err := body.Read(buffer)
		if seen = append(seen, buffer[:n]...); err != nil && n == 0 {
			t.Fatalf("the stream ended (%v) before %q: %s", err, text, seen)
		}
	}
}
