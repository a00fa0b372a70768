package research_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/fixtures/sources"
)

func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func TestLoad(t *testing.T) {
	// Windows so long that what one admits does not depend on this machine's speed.
	l := start(t, func(url string) string {
		return unlimitedUsers + sources.SourceBlock(url, "pubchem", "rate 7/1h") + sources.SourceBlock(url, "semanticscholar", "timeout 2s")
	})

	t.Run("identical calls share a request", func(t *testing.T) {
		for _, c := range []struct {
			service, tool string
			args          args
		}{
			{"searxng", "web_search", args{"query": "one for all"}},
			{"crossref", "search_literature", args{"query": "one for all"}},
			{"rcsb", "resolve_identifier", resolve("structure", "pdb:1HEL")},
		} {
			l.intercept(t, c.service, func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
				time.Sleep(300 * time.Millisecond) // so that calls meet it in flight, not only in the cache
				usual.ServeHTTP(w, r)
			})
			together(200, func(int) {
				if reply := l.mcp(t, l.key, c.tool, c.args); reply.IsError || reply.Structured == nil {
					t.Errorf("%s", reply.Body)
				}
			})
			if n := len(l.Sources.Requests(c.service)); n != 1 {
				t.Errorf("200 calls of %s made %d requests", c.tool, n)
			}
		}
	})

	t.Run("different calls keep the source's rate", func(t *testing.T) {
		var throttled atomic.Int64
		together(200, func(i int) {
			if reply := l.mcp(t, l.key, "resolve_identifier", resolve("compound", fmt.Sprint("compound ", i))); strings.Contains(reply.Text, "try again in") {
				throttled.Add(1)
			}
		})
		if n := len(l.Sources.Requests("pubchem")); n != 7 || throttled.Load() != 193 {
			t.Errorf("PubChem got %d requests and %d calls were told to wait, want 7 and 193", n, throttled.Load())
		}
	})

	t.Run("a silent source is given up at its deadline", func(t *testing.T) {
		l.intercept(t, "semanticscholar", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
		began := time.Now()
		reply := l.mcp(t, l.key, "search_literature", args{"query": "one is silent"})
		expect(t, gjson.ParseBytes(reply.Structured), map[string]string{"failedSources": `["semanticscholar"]`, "items.#": "3"})
		mustContain(t, reply.Text, "Semantic Scholar did not answer in time")
		if took := time.Since(began); took < 2*time.Second || took >= 15*time.Second {
			t.Errorf("it took %v, want the configured 2 s and not the default 15 s", took)
		}
	})

	t.Run("throttling starts a rest", func(t *testing.T) {
		l.intercept(t, "arxiv", failWith(http.StatusOK, "Rate exceeded."))
		before := len(l.Sources.Requests("arxiv"))
		l.Sources.Intercept("semanticscholar", nil)
		for i := range 3 {
			expect(t, l.succeed(t, "search_literature", args{"query": fmt.Sprint("too fast ", i)}), map[string]string{"failedSources": `["arxiv"]`})
		}
		if n := len(l.Sources.Requests("arxiv")) - before; n != 1 {
			t.Errorf("arXiv was asked %d times", n)
		}
	})
}
