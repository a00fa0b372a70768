package websearch_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/scirouter/scirouter/modules/internal/cache"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
	"github.com/scirouter/scirouter/modules/internal/toolhost"
	"github.com/scirouter/scirouter/modules/tools"
	"github.com/scirouter/scirouter/modules/tools/websearch"
)

func newEnv(t testing.TB) *tools.Env {
	t.Helper()
	entries, err := cache.New(1 << 20)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(entries.Close)
	return &tools.Env{Name: "web_search", Logger: zap.NewNop(), Builtin: &toolhost.Host{Cache: entries, Sources: st.NewSet()}}
}

func configure(t testing.TB, env *tools.Env, block string) (*websearch.Tool, error) {
	t.Helper()
	tool := new(websearch.Tool)
	if err := tool.UnmarshalCaddyfile(caddyfile.NewTestDispenser("web_search {\n" + block + "\n}")); err != nil {
		return nil, err
	}
	ctx, cancel := caddy.NewContext(caddy.Context{Context: t.Context()})
	t.Cleanup(cancel)
	if err := tool.Provision(ctx); err != nil {
		return nil, err
	}
	return tool, tool.Setup(env)
}

var intranetCall = &tools.Call{Args: json.RawMessage(`{"query":"leave form","kind":"web"}`), Locale: "zh"}

func intranetTool(t testing.TB) *websearch.Tool {
	t.Helper()
	t.Setenv("INTRANET_TOKEN", "k")
	url := st.Serve(t, st.Exchange{
		Want: "GET /find?q=leave form", WantHeader: "X-Token: k",
		Synthetic: `[{"Title":"Forms","URL":"https://example.org/forms","Snippet":"All forms.","Date":"2026-08-01"}]`,
	})
	tool, err := configure(t, newEnv(t), "backend intranet {\nurl "+url+"\nkey {env.INTRANET_TOKEN}\n}")
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func TestAnotherPartysBackend(t *testing.T) {
	result, err := intranetTool(t).Call(t.Context(), intranetCall)
	if err != nil {
		t.Fatal(err)
	}
	st.Equal(t, result.Text, "1. Forms — example.org（2026-08-01）\n   https://example.org/forms\n   All forms.\n搜索来源：Intranet（web）。")
	st.Equal(t, result.Summary, "web 1 条")
}

func TestDefaultBackendsAreAnnounced(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	env := newEnv(t)
	env.Logger = zap.New(core)
	if _, err := configure(t, env, ""); err != nil {
		t.Fatal(err)
	}
	services := env.Builtin.Sources.Services()
	st.Equal(t, []any{len(services), services[0].Name(), services[1].Name()}, []any{2, "tavily", "wikipedia"})
	st.Equal(t, logs.FilterMessageSnippet("for trying out").Len(), 1)
}

func TestMistakesNameTheirRemedy(t *testing.T) {
	for block, want := range map[string]string{
		"backend google":  "backend takes one of: bocha, brave,",
		"backend searxng": "url is required",
		"backend searxng {\nurl localhost:8888\n}":   "must start with http://",
		"backend brave {\nkey {env.NO_SUCH_KEY}\n}":  "key is required",
		"backend brave s3cret":                       "takes its settings in a block",
		"backend wikipedia {\nkey s3cret\n}":         "has no keys",
		"backend tavily {\nkey \"Bearer s3cret\"\n}": "key holds a space",
		"backend tavily {\nrate fast\n}":             "is not a rate",
		"backend wikipedia\nkinds news":              "no back end has any of them",
		"kinds images":                               "is not web, scholar or news",
		"results 21":                                 "from 1 to 20",
		"cache 1h":                                   "use backend, cache_ttl, kinds, results",
	} {
		if _, err := configure(t, newEnv(t), block); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gave %v, want %q", block, err, want)
		}
	}
}

func BenchmarkCachedCall(b *testing.B) {
	tool := intranetTool(b)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := tool.Call(b.Context(), intranetCall); err != nil {
			b.Fatal(err)
		}
	}
}
