// Package pages_test drives fetch_page in the built gateway, over MCP.
package pages_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/fixtures/site"
)

// reader is a gateway that may read a stand-in site.
type reader struct {
	*gateway.Gateway
	site    *site.Site
	siteURL string
	mcp     mcpcall.Client
}

type page struct {
	FinalURL, Title, Date, Text string
	NextOffset                  int
	Cached                      bool
}

func start(t *testing.T, options gateway.Options, toolOptions string) *reader {
	t.Helper()
	r := &reader{site: site.New()}
	server := httptest.NewServer(r.site)
	t.Cleanup(server.Close)
	options.Extra += "\ntool fetch_page {\nallow_network 127.0.0.1/32\nsite_rate 100000/1m\n" + toolOptions + "\n}"
	r.Gateway, r.siteURL = gateway.Start(t, options), server.URL
	r.mcp = mcpcall.Client{URL: r.URL + "/mcp", Key: r.NewKey(t, "--tool-rate", "100000/1m", "--rate", "100000/1m").Key}
	return r
}

func (r *reader) fetch(t *testing.T, address string) mcpcall.Reply {
	t.Helper()
	return r.mcp.Call(t, "fetch_page", mcpcall.Args{"url": address})
}

// readAll follows nextOffset to the end.
func (r *reader) readAll(t *testing.T, path string) (whole page) {
	t.Helper()
	for offset, more := 0, true; more; {
		var piece page
		r.mcp.Call(t, "fetch_page", mcpcall.Args{"url": r.siteURL + path, "offset": offset}).Decode(t, &piece)
		piece.Text = whole.Text + piece.Text
		whole, offset, more = piece, piece.NextOffset, piece.NextOffset > 0
	}
	return whole
}

// awaitPDFEngine outlasts a compilation that a slow machine does not finish within one call.
func (r *reader) awaitPDFEngine(t *testing.T) {
	t.Helper()
	for range 10 {
		if reply := r.fetch(t, r.siteURL+"/paper.pdf"); !strings.Contains(reply.Text, "still starting") {
			return
		}
	}
}

// elsewhere is the site's port on a loopback address that is not allowed.
func (r *reader) elsewhere() string { return strings.Replace(r.siteURL, "127.0.0.1", "127.0.0.2", 1) }

func expectError(t *testing.T, what string, reply mcpcall.Reply, cause string) {
	t.Helper()
	if reply.Status != http.StatusOK || !reply.IsError || !strings.Contains(reply.Text, cause) {
		t.Errorf("%s: want an error result with %q, got HTTP %d: %.300s", what, cause, reply.Status, reply.Body)
	}
}

func TestReadingAndRefusalsInChinese(t *testing.T) {
	r := start(t, gateway.Options{Env: []string{"SCIROUTER_LOCALE=zh"}}, "deny_site denied.test\nmax_size 100KiB")
	r.Secret("private-query", site.ArticleSentence)

	long := r.readAll(t, "/long?private-query")
	if entries := strings.Count(long.Text, "Entry "); entries != site.LongParagraphs || !long.Cached || r.site.Hits("/long") != 1 {
		t.Errorf("%d entries from %d fetches", entries, r.site.Hits("/long"))
	}
	if got := r.readAll(t, "/redirect?to=/article"); got.FinalURL != r.siteURL+"/article" || !strings.Contains(got.Text, site.ArticleSentence) {
		t.Errorf("%+v", got)
	}

	r.site.Serve("/big", "text/plain", []byte(strings.Repeat("a", 100<<10+1)))
	for target, cause := range map[string]string{
		r.elsewhere(): "读网页失败：不允许的地址",
		fmt.Sprintf("http://127.0.0.1:%d/", r.Port): "平台自己的站点",
		"http://" + r.Admin + "/config/":            "平台自己的站点",
		"http://www.denied.test/":                   "拒绝名单",
		r.siteURL + "/private":                      "robots.txt",
		r.siteURL + "/big":                          "体积上限",
	} {
		expectError(t, target, r.fetch(t, target), cause)
		expectError(t, "a redirect to "+target, r.fetch(t, r.siteURL+"/redirect?to="+url.QueryEscape(target)), cause)
	}
	for field, args := range map[string]mcpcall.Args{"url": {"url": "not an address"}, "offset": {"url": r.siteURL, "offset": -1}} {
		if reply := r.mcp.Call(t, "fetch_page", args); reply.Error == nil || reply.Error.Code != -32602 || !strings.Contains(reply.Error.Message, field) {
			t.Errorf("a bad %s: %s", field, reply.Body)
		}
	}

	r.Options.Extra = ""
	if err := r.Reload(t); err != nil {
		t.Fatal(err)
	}
	expectError(t, "a cached page without allow_network", r.fetch(t, r.siteURL+"/redirect?to=/article"), "不允许的地址")
}

func TestOutboundProxyCarriesPagesAndKeepsTheGuard(t *testing.T) {
	var asked atomic.Int32
	behindProxy := site.New()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if asked.Add(1); req.URL.Hostname() != "127.0.0.1" || req.Header.Get("Proxy-Authorization") == "" {
			t.Errorf("the proxy was asked for %s", req.RequestURI)
		}
		behindProxy.ServeHTTP(w, req)
	}))
	t.Cleanup(proxy.Close)
	r := start(t, gateway.Options{
		Extra: "outbound_proxy {env.PROXY}",
		Env:   []string{"PROXY=http://user:proxy-password@" + proxy.Listener.Addr().String()},
	}, "")
	r.Secret("proxy-password")

	if got := r.readAll(t, "/article"); got.Title != site.ArticleTitle || behindProxy.Hits("/article") != 1 || r.site.Hits("/article") != 0 {
		t.Errorf("the page did not come through the proxy: %+v", got)
	}
	before := asked.Load()
	expectError(t, "a private address", r.fetch(t, r.elsewhere()), "address not allowed")
	expectError(t, "the admin API", r.fetch(t, "http://"+r.Admin), "own sites")
	expectError(t, "a redirect", r.fetch(t, r.siteURL+"/redirect?to="+r.elsewhere()), "address not allowed")
	if more := asked.Load() - before; more != 1 {
		t.Errorf("the proxy got %d requests, want only the redirect itself", more)
	}
}
