package research_test

import (
	"testing"

	"github.com/scirouter/scirouter/fixtures/sources"
)

// wording is what callers read in one language.
type wording struct{ tier, tooOften, kindOff, absent string }

func TestGate(t *testing.T) {
	for locale, words := range map[string]wording{
		"en": {
			"Team policy does not allow online retrieval", "Too many calls, so this one did not run: try again later, or another way",
			"This kind of search is not turned on", "NCBI has no such accession",
		},
		"zh": {"团队策略不允许联网检索", "调用太频繁，这次没有执行：稍后再试或换个办法", "这种搜索没有开", "NCBI 里没有这个登录号"},
	} {
		t.Run(locale, func(t *testing.T) {
			l := start(t, func(url string) string {
				return "model stand-in {\nprice 0 0\nupstream default\n}\ntool web_search {\nkinds web\n" + sources.BackendBlock(url, "searxng") + "}\n"
			}, "SCIROUTER_LOCALE="+locale)
			t.Run("tiers", func(t *testing.T) { l.testTiers(t, words) })
			t.Run("buckets", func(t *testing.T) { l.testBuckets(t, words) })
			t.Run("wording", func(t *testing.T) {
				l.refused(t, l.key, "web_search", args{"query": "x", "kind": "scholar"}, words.kindOff)
				l.refused(t, l.key, "resolve_identifier", resolve("sequence", "NM_9.9"), words.absent)
			})
		})
	}
}

func (l *lab) goodCalls() map[string]args {
	return map[string]args{
		"web_search":         {"query": "seals"},
		"fetch_page":         {"url": l.siteURL + "/notes.txt"},
		"search_literature":  {"query": "seals"},
		"resolve_identifier": resolve("compound", "2519"),
		"find_precedents":    {"kind": "gene", "gene": "TP53"},
	}
}

// refused checks that both exits give an error result with exactly that text.
func (l *lab) refused(t *testing.T, key, tool string, arguments args, want string) {
	t.Helper()
	if reply := l.mcp(t, key, tool, arguments); !reply.IsError || reply.Text != want {
		t.Errorf("%s over MCP: %s, want %q", tool, reply.Body, want)
	}
	if status, text := l.hosted(t, key, tool, arguments); status != "failed" || text != want {
		t.Errorf("%s in the loop: %s %q, want %q", tool, status, text, want)
	}
}

// allowed makes two calls, one at each exit.
func (l *lab) allowed(t *testing.T, key, tool string, arguments args) {
	t.Helper()
	if reply := l.mcp(t, key, tool, arguments); reply.IsError || reply.Structured == nil {
		t.Fatalf("%s over MCP: %s", tool, reply.Body)
	}
	if status, text := l.hosted(t, key, tool, arguments); status != "done" {
		t.Fatalf("%s in the loop: %s %q", tool, status, text)
	}
}

func (l *lab) testTiers(t *testing.T, words wording) {
	for _, tier := range []string{"off", "verify", "all", "personal"} {
		key := l.key
		if tier != "personal" {
			l.Command(t, "team", "create", tier, "--retrieval", tier)
			l.Command(t, "team", "add-member", tier, "owner")
			key = l.newKey(t, "--team", tier)
		}
		for tool, arguments := range l.goodCalls() {
			if tier == "off" || tier == "verify" && tool != "resolve_identifier" {
				l.refused(t, key, tool, arguments, words.tier)
			} else {
				l.allowed(t, key, tool, arguments)
			}
		}
		for _, service := range append([]string{"searxng"}, sources.Databases...) {
			if tier == "off" && len(l.Sources.Requests(service)) > 0 {
				t.Errorf("a refused call reached %s", service)
			}
		}
	}
}

func (l *lab) testBuckets(t *testing.T, words wording) {
	l.Command(t, "user", "create", "busy")
	keys := []string{l.newKey(t, "--user", "busy"), l.newKey(t, "--user", "busy")}
	calls := l.goodCalls()
	overLimit := func(key, tool string, mostSeconds int) {
		t.Helper()
		reply := l.mcp(t, key, tool, calls[tool])
		if e := reply.Error; reply.Status != 200 || e == nil || e.Code != -32000 || e.Data.RetryAfterSeconds < 1 || e.Data.RetryAfterSeconds > mostSeconds {
			t.Errorf("%s over MCP: %.300s", tool, reply.Body)
		}
		if status, text := l.hosted(t, key, tool, calls[tool]); status != "failed" || text != words.tooOften {
			t.Errorf("%s in the loop: %s %.300q", tool, status, text)
		}
	}

	// A user's buckets count both keys and both exits, and leave other users alone.
	for _, bucket := range []struct {
		tool           string
		count, seconds int
	}{{"resolve_identifier", 60, 60}, {"find_precedents", 30, 3600}} {
		for i := range bucket.count / 2 {
			l.allowed(t, keys[i%2], bucket.tool, calls[bucket.tool])
		}
		overLimit(keys[0], bucket.tool, bucket.seconds)
		overLimit(keys[1], bucket.tool, bucket.seconds)
		l.allowed(t, l.key, bucket.tool, calls[bucket.tool])
	}

	// The first key has made 46 of its 120 calls: those that were refused used up nothing.
	for range (120 - 46) / 2 {
		l.allowed(t, keys[0], "web_search", calls["web_search"])
	}
	overLimit(keys[0], "search_literature", 60)
	l.allowed(t, keys[1], "web_search", calls["web_search"])
}
