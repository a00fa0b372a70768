package discovery_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func TestShippedSite(t *testing.T) {
	g := gateway.Start(t, gateway.Options{})
	site := crawlSite(t, g.URL)

	t.Run("everything is reached", func(t *testing.T) {
		for _, path := range []string{
			"/mcp/server-card", "/catalog/mcp/server-card", "/.well-known/mcp.json", "/.well-known/api-catalog", "/openapi.json",
			"/agents.md", "/zh/agents.md", "/llms.txt", "/errors.md", "/zh/errors.md", "/zh/", "/healthz", "/catalog/v1/prices.json", "/console",
		} {
			if site[path].status != http.StatusOK {
				t.Errorf("nothing leads to %s", path)
			}
		}
		site.checkCatalogTypes(t, g.URL)
		if got := site.checkSkills(t); !slices.Equal(got, []string{"scirouter-research", "scirouter-catalog"}) {
			t.Errorf("skills: %v", got)
		}
		if res := request(t, http.MethodGet, g.URL+"/.well-known/agent-skills/other/SKILL.md"); res.status != http.StatusNotFound {
			t.Errorf("an unknown skill: HTTP %d", res.status)
		}
	})
	t.Run("schemas", site.checkSchemas)

	t.Run("headers, ETags and codings", func(t *testing.T) {
		for _, path := range site.files() {
			checkHeaders(t, g.URL+path, site[path])
		}
		const alias, cardType = "/.well-known/mcp/server-card.json", "application/mcp-server-card+json"
		asCard := request(t, http.MethodGet, g.URL+alias, "Accept", cardType).header
		if site[alias].header.Get("Content-Type") != "application/json" || asCard.Get("Content-Type") != cardType || !strings.Contains(asCard.Get("Vary"), "Accept,") {
			t.Errorf("the earlier card address: %v, then %v", site[alias].header, asCard)
		}
	})

	t.Run("cards agree with the endpoints", func(t *testing.T) {
		for path, needsKey := range map[string]bool{"/mcp": true, "/catalog/mcp": false} {
			card, client := gjson.Parse(site[path+"/server-card"].body), mcpcall.Client{URL: g.URL + path, Key: g.Key}
			discovered := gjson.ParseBytes(client.Request(t, "server/discover").Result)
			if card.Get("tools|@ugly").Raw != gjson.GetBytes(client.Request(t, "tools/list").Result, "tools").Raw ||
				card.Get("remotes.0.supportedProtocolVersions|@ugly").Raw != discovered.Get("supportedVersions").Raw ||
				card.Get("version").Str != discovered.Get(`_meta.io\.modelcontextprotocol/serverInfo.version`).Str ||
				card.Get("remotes.0.url").Str != client.URL || card.Get("authentication.required").Bool() != needsKey ||
				card.Get("authentication.schemes|@ugly").Raw != `["bearer","oauth2"]` {
				t.Errorf("%s: %.1500s", path, card.Raw)
			}
		}
	})

	t.Run("every described route exists", func(t *testing.T) {
		paths := site.openAPIPaths(t)
		if paths["/v1/chat/completions"] == nil || paths["/catalog/v1/catalog"] == nil || paths["/catalog/mcp"] == nil {
			t.Errorf("paths: %v", paths)
		}
		for path, methods := range paths {
			for _, method := range methods {
				if status := g.Do(t, method, path, g.Key, "").Status; !strings.Contains(path, "{") && (status == 404 || status == 405) {
					t.Errorf("%s %s: HTTP %d", method, path, status)
				}
			}
		}
		if found := site.mentions(g.SourcesURL); found != nil {
			t.Errorf("%v name an upstream", found)
		}
	})

	t.Run("a catalogue error leads to its explanation", func(t *testing.T) {
		address := gjson.Get(g.Do(t, http.MethodGet, "/catalog/v1/no.such.thing", g.Key, "").Body, "docs_url").Str
		page, code, _ := strings.Cut(address, "#")
		if code != "unknown_endpoint" || !strings.Contains(request(t, http.MethodGet, page).body, "\n### "+code+"\n") {
			t.Errorf("docs_url is %q", address)
		}
	})

	t.Run("the br encoder serves what is made for each request", func(t *testing.T) {
		const path = "/catalog/v1/catalog"
		got := request(t, http.MethodGet, g.URL+path, "Accept-Encoding", "br")
		if got.header.Get("Content-Encoding") != "br" || !gjson.Valid(decompress(t, got)) {
			t.Errorf("%s: %v", path, got.header)
		}
	})
}

func TestForgedHostChangesNothing(t *testing.T) {
	// With no host in its address, the site answers to any Host.
	g := gateway.New(t, gateway.Options{Edit: gateway.Replace(t, "\tpublic_site\n", "\tpublic_site\n\tbind 127.0.0.1\n")})
	g.Options.Env, g.Options.Extra = []string{"SCIROUTER_URL=" + strings.Replace(g.URL, "localhost", "", 1)}, "public_url "+g.URL
	g.Run(t)
	forged := []string{"Host", "evil.example", "X-Forwarded-Host", "evil.example", "X-Forwarded-Proto", "https", "Forwarded", "host=evil.example"}

	// The first request is the one that makes the files.
	request(t, http.MethodGet, g.URL+"/llms.txt", forged...)
	site := crawlSite(t, g.URL)
	for _, path := range site.files() {
		got := request(t, http.MethodGet, g.URL+path, forged...)
		if got.body != site[path].body || strings.Contains(got.body+got.header.Get("Link"), "evil") {
			t.Errorf("%s changed: HTTP %d", path, got.status)
		}
	}
	if len(site.files()) < 15 {
		t.Errorf("only %v were found", site.files())
	}
}

func withoutRoutes(t *testing.T, caddyfile string, paths ...string) string {
	for _, path := range paths {
		block := regexp.MustCompile(`(?s)\n\thandle ` + regexp.QuoteMeta(path) + ` \{.*?\n\t\}`)
		if !block.MatchString(caddyfile) {
			t.Fatalf("the shipped Caddyfile has no handle %s", path)
		}
		caddyfile = block.ReplaceAllString(caddyfile, "")
	}
	return caddyfile
}

func TestFilesFollowTheCaddyfile(t *testing.T) {
	g := gateway.Start(t, gateway.Options{})
	shipped := crawlSite(t, g.URL)

	for _, tc := range []struct {
		name       string
		edit       func(string) string
		extra      string
		gone, kept []string
	}{
		{
			name: "two tools dropped",
			edit: gateway.Replace(t, "\t\tmcp\n", "\t\tmcp search_literature fetch_page resolve_identifier\n"),
			gone: []string{"web_search", "find_precedents", "search the web"}, kept: []string{"resolve_identifier"},
		},
		{
			name: "the other three dropped",
			edit: gateway.Replace(t, "\t\tmcp\n", "\t\tmcp web_search find_precedents\n"),
			gone: []string{"search_literature", "fetch_page", "resolve_identifier"}, kept: []string{"find_precedents"},
		},
		{
			name: "the catalogue moved to another site",
			edit: func(s string) string {
				s = gateway.Replace(t, "\tpublic_site\n", "\tpublic_site\n\tbind 127.0.0.1\n")(s)
				return withoutRoutes(t, s, "/catalog/mcp", "/catalog/v1/*") + strings.Replace(g.URL, "localhost", "inner.test", 1) +
					" {\nbind 127.0.0.1\nhandle /catalog/mcp {\napi_key\nkey_limit\nmcp call read_more\n}\n}\n"
			},
			gone: []string{"/catalog/", "read_more"}, kept: []string{"fetch_page"},
		},
		{
			name: "the catalogue dropped",
			edit: func(s string) string { return withoutRoutes(t, s, "/catalog/mcp", "/catalog/v1/*") },
			gone: []string{"/catalog/", "scirouter-catalog", "read_more", "cursor_expired"}, kept: []string{"/v1/chat/completions"},
		},
		{
			name: "the hosted loop dropped",
			edit: gateway.Replace(t, "\t\ttool_loop\n", ""),
			gone: []string{"server_label"}, kept: []string{"/v1/chat/completions"},
		},
		{
			name: "all dropped",
			edit: func(s string) string { return withoutRoutes(t, s, "/mcp", "/v1/*", "/catalog/mcp", "/catalog/v1/*") },
			gone: []string{"/mcp", "/v1", "SKILL.md", "fetch_page"},
		},
		{
			name:  "moved, renamed and in Chinese",
			edit:  gateway.Replace(t, "handle /mcp {", "handle /Research_v2/mcp {"),
			extra: "name My_Lab\nlocale zh",
			gone:  []string{g.URL + "/mcp", "scirouter-research"}, kept: []string{g.URL + "/research_v2/mcp/server-card", "my-lab-research", `"server_label": "My_Lab"`},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			g.Options.Edit, g.Options.Extra = tc.edit, tc.extra
			if err := g.Reload(t); err != nil {
				t.Fatal(err)
			}
			plain.CloseIdleConnections()
			site := crawlSite(t, g.URL)
			for _, text := range tc.gone {
				if shipped.mentions(text) == nil || site.mentions(text) != nil {
					t.Errorf("%q was in %v, and is in %v", text, shipped.mentions(text), site.mentions(text))
				}
			}
			for _, text := range tc.kept {
				if site.mentions(text) == nil {
					t.Errorf("no file has %q", text)
				}
			}
			for path, card := range site {
				if prefix, isCard := strings.CutSuffix(path, "/server-card"); isCard && g.Do(t, http.MethodGet, strings.ToUpper(prefix)+"/server-card", "", "").Body != card.body {
					t.Errorf("Caddy serves %s in any case, but its card in only one", prefix)
				}
			}
			site.checkSkills(t)
			site.openAPIPaths(t)
			t.Run("schemas", site.checkSchemas)
		})
	}
}

func TestHealthFollowsTheDatabase(t *testing.T) {
	postgres := testenv.Postgres(t)
	g := gateway.Start(t, gateway.Options{Extra: "store postgres " + postgres.URL})
	await := func(status int) {
		t.Helper()
		testenv.Eventually(t, "/healthz is "+http.StatusText(status), func() bool {
			reply := g.Do(t, http.MethodGet, "/healthz", "", "")
			return reply.Status == status && reply.Header.Get("Cache-Control") == "no-store"
		})
	}
	await(http.StatusOK)
	postgres.Stop()
	await(http.StatusServiceUnavailable)
	postgres.Start(t)
	await(http.StatusOK)
}
