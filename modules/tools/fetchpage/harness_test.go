package fetchpage

import (
	"encoding/json"
	"errors"
	"net/http/httptest"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/scirouter/scirouter/fixtures/site"
	"github.com/scirouter/scirouter/modules/internal/cache"
	"github.com/scirouter/scirouter/modules/internal/lang"
	"github.com/scirouter/scirouter/modules/internal/limit"
	"github.com/scirouter/scirouter/modules/internal/outbound"
	"github.com/scirouter/scirouter/modules/internal/toolhost"
	"github.com/scirouter/scirouter/modules/tools"
)

// bench is the tool with a stand-in site.
type bench struct {
	*site.Site
	url  string
	env  *tools.Env
	tool *Tool
	// own stands for one of the gateway's listeners.
	own *httptest.Server
}

func newBench(t testing.TB, options string) *bench {
	t.Helper()
	b := &bench{Site: site.New(), own: httptest.NewServer(site.New())}
	server := httptest.NewServer(b.Site)
	b.url = server.URL
	network, err := outbound.New(outbound.Config{Listeners: func() []string { return []string{b.own.Listener.Addr().String()} }})
	if err != nil {
		t.Fatal(err)
	}
	pages, err := cache.New(64 << 20)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pages.Close(); network.Close(); server.Close(); b.own.Close() })
	b.env = &tools.Env{Name: "fetch_page", Locale: lang.EN, PublicURL: "https://gateway.test", Builtin: &toolhost.Host{
		Network: network, Limiter: limit.NewMemory(), Cache: pages,
		OwnHosts: func() []string { return []string{"gateway.test", "localhost", "127.0.0.1"} },
	}}
	b.configure(t, "allow_network 127.0.0.1\n"+options)
	return b
}

func newTool(env *tools.Env, options string) (*Tool, error) {
	tool := new(Tool)
	if err := tool.UnmarshalCaddyfile(caddyfile.NewTestDispenser("fetch_page {\n" + options + "\n}")); err != nil {
		return nil, err
	}
	return tool, tool.Setup(env)
}

// configure replaces the tool and keeps the cache, as a reload does.
func (b *bench) configure(t testing.TB, options string) {
	t.Helper()
	var err error
	if b.tool, err = newTool(b.env, options); err != nil {
		t.Fatal(err)
	}
}

func (b *bench) call(t testing.TB, address string, offset int) (*tools.Result, error) {
	t.Helper()
	args, _ := json.Marshal(map[string]any{"url": address, "offset": offset})
	return b.tool.Call(t.Context(), &tools.Call{Args: args, Locale: lang.EN})
}

func (b *bench) read(t testing.TB, path string, offset int) (out output) {
	t.Helper()
	result, err := b.call(t, b.url+path, offset)
	if err != nil {
		t.Errorf("%s: %v", path, err)
	} else if err := json.Unmarshal(result.Structured.(json.RawMessage), &out); err != nil {
		t.Error(err)
	}
	return out
}

func (b *bench) expectFailure(t *testing.T, address string, want *tools.Failure) {
	t.Helper()
	_, err := b.call(t, address, 0)
	if got, ok := errors.AsType[*tools.Failure](err); !ok || got.Cause != want.Cause {
		t.Errorf("%s: got %v, want %v", address, err, want)
	}
}
