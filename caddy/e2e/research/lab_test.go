// Package research_test drives the research tools through the built gateway, at
// both exits, against stand-ins for the public services.
package research_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/site"
	"github.com/scirouter/scirouter/fixtures/sources"
)

type args = mcpcall.Args

// lab is a gateway with its stand-ins.
type lab struct {
	*gateway.Gateway
	model   *model.Server
	siteURL string
	// key is the owner's, with a rate that is in no test's way.
	key     string
	prompts atomic.Int64
}

// unlimitedUsers keeps the users' buckets out of the way of tests of other things.
const unlimitedUsers = "tool resolve_identifier {\nuser_rate 10000/1m\n}\ntool find_precedents {\nuser_rate 10000/1m\n}\n"

func serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// start runs a gateway. config is given the stand-ins' URL, and its blocks take
// the place of the usual ones of the same name.
func start(t *testing.T, config func(url string) string, env ...string) *lab {
	t.Helper()
	l := &lab{model: model.New(), siteURL: serve(t, site.New())}
	l.Gateway = gateway.New(t, gateway.Options{Env: env, Upstream: serve(t, l.model) + "/v1"})
	l.Options.Extra = config(l.SourcesURL) + "tool fetch_page {\nallow_network 127.0.0.0/8\n}\n"
	l.Run(t)
	l.key = l.newKey(t, "--tool-rate", "10000/1m")
	return l
}

func fixed(lines string) func(string) string { return func(string) string { return lines } }

func (l *lab) newKey(t *testing.T, flags ...string) string {
	t.Helper()
	return l.NewKey(t, flags...).Key
}

func (l *lab) mcp(t *testing.T, key, tool string, arguments args) mcpcall.Reply {
	t.Helper()
	return mcpcall.Client{URL: l.URL + "/mcp", Key: key}.Call(t, tool, arguments)
}

// succeed returns the structured result of a call that must succeed.
func (l *lab) succeed(t *testing.T, tool string, arguments args) gjson.Result {
	t.Helper()
	var structured json.RawMessage
	l.mcp(t, l.key, tool, arguments).Decode(t, &structured)
	return gjson.ParseBytes(structured)
}

// chat has the model play turns in the hosted loop. It returns the reply's
// scirouter object and the model's script.
func (l *lab) chat(t *testing.T, key, question string, fields args, turns ...model.Turn) (gjson.Result, *model.Script) {
	t.Helper()
	prompt := fmt.Sprint(question, " #", l.prompts.Add(1))
	script := l.model.On(prompt, turns...)
	body := args{
		"model": "stand-in", "messages": []args{{"role": "user", "content": prompt}},
		"tools": []args{{"type": "mcp", "server_label": "scirouter"}},
	}
	maps.Copy(body, fields)
	reply := l.Do(t, http.MethodPost, "/v1/chat/completions", key, encode(t, body))
	if reply.Status != http.StatusOK {
		t.Fatalf("HTTP %d: %s", reply.Status, reply.Body)
	}
	if events := strings.Split(reply.Body, "data: "); fields["stream"] == true {
		reply.Body = events[len(events)-2] // the last before [DONE]
	}
	return gjson.Get(reply.Body, "scirouter"), script
}

func calling(t *testing.T, tool string, arguments args) model.Call {
	t.Helper()
	return model.Call{Name: tool, Arguments: encode(t, arguments)}
}

// hosted runs one tool in the loop, and returns its status and the text that the model got.
func (l *lab) hosted(t *testing.T, key, tool string, arguments args) (status, text string) {
	t.Helper()
	totals, script := l.chat(t, key, "Look it up.", nil, model.Turn{Calls: []model.Call{calling(t, tool, arguments)}}, model.Turn{})
	if script.Count() != 2 {
		t.Fatalf("the model was called %d times: %s", script.Count(), totals)
	}
	return totals.Get("tool_calls.0.status").Str, script.Requests()[1].Get(`messages.#(role=="tool").content`).Str
}

func encode(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// expect compares parts of a result, by their gjson paths, with JSON texts. "" means left out.
func expect(t *testing.T, result gjson.Result, want map[string]string) {
	t.Helper()
	for _, path := range slices.Sorted(maps.Keys(want)) {
		if got := result.Get(path).Raw; got != want[path] {
			t.Errorf("%s is %.300s, want %.300s", path, got, want[path])
		}
	}
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.1500q", part, text)
		}
	}
}

func failWith(status int, body string) sources.Intercept {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, body, status) }
}

// intercept puts f in front of a service until the test ends.
func (l *lab) intercept(t *testing.T, service string, f sources.Intercept) {
	l.Sources.Intercept(service, f)
	t.Cleanup(func() { l.Sources.Intercept(service, nil) })
}
