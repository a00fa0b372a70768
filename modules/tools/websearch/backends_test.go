package websearch

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/modules/internal/source"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
	"github.com/scirouter/scirouter/modules/tools"
)

// ask plays one exchange to a back end. "keyless" is Tavily without a key.
func ask(t *testing.T, name string, q Query, exchange st.Exchange) (fields, error) {
	t.Helper()
	open := tools.ServiceConfig{URL: st.Serve(t, exchange)}
	keyed := tools.ServiceConfig{URL: open.URL, Key: "k"}
	e, err := newEngine(map[string]Backend{
		"searxng": SearXNG{open}, "wikipedia": Wikipedia{open}, "keyless": Tavily{open},
		"tavily": Tavily{keyed}, "brave": Brave{keyed}, "serper": Serper{keyed}, "bocha": Bocha{keyed},
	}[name], st.NewSet())
	if err != nil {
		t.Fatal(err)
	}
	page, err := e.search(t.Context(), q)
	return newFields(q, page), err
}

var plainQuery = Query{Text: "q", Kind: Web, Count: 20}

// plainRequests is what each back end sends for plainQuery.
var plainRequests = map[string]st.Exchange{
	"searxng":   {Want: "GET /search?categories=general&format=json&pageno=1&q=q"},
	"wikipedia": {Want: "GET /w/api.php?action=query&format=json&list=search&srlimit=20&srnamespace=0&srsearch=q"},
	"keyless":   {Want: `POST /search {"query":"q","max_results":20,"search_depth":"basic","topic":"general"}`, WantHeader: "X-Tavily-Access-Mode: keyless"},
	"tavily":    {Want: `POST /search {"query":"q","max_results":20,"search_depth":"basic","topic":"general"}`, WantHeader: "Authorization: Bearer k"},
	"brave":     {Want: "GET /res/v1/web/search?count=20&q=q&text_decorations=false", WantHeader: "X-Subscription-Token: k"},
	"serper":    {Want: `POST /search {"q":"q","num":20}`, WantHeader: "X-API-KEY: k"},
	"bocha":     {Want: `POST /v1/web-search {"query":"q","count":20,"freshness":"noLimit","summary":true}`, WantHeader: "Authorization: Bearer k"},
}

func TestRecordedSearches(t *testing.T) {
	for _, c := range []struct {
		backend, file             string
		hits, related, n          int
		title, url, date, snippet string
	}{
		{"wikipedia", "search", 3, 0, 1, "Python (programming language)", "https://en.wikipedia.org/wiki/Python_%28programming_language%29", "2026-03-25", "Python is a high-level"},
		{"brave", "web", 15, 0, 1, "Facebook", "https://www.facebook.com/", "2022-11-13", "See posts, photos and more on Facebook"},
		{"tavily", "search", 5, 0, 1, "Pydantic AI: Agent Framework", "https://medium.com/ai-agent-insider/pydantic-ai-agent-framework-02b138e8db71", "", "## AI Agent Insider."},
		{"serper", "search", 9, 9, 1, "Olivia Wilde embraces", "https://pagesix.com/2023/01/29/", "2023-01-29", "Looks like"},
		{"bocha", "search", 7, 0, 1, "阿里巴巴发布2024年ESG报告 持续", "https://www.alibabagroup.com/document-1752073403914780672", "2024-07-22", "阿里巴巴集团发布"},
		{"searxng", "general-excerpt", 4, 15, 4, "Coffee Grind Size Chart", "https://www.coffeeness.de/en/coffee-grind-size-chart/", "2026-02-17", "When I’m dialing"},
	} {
		t.Run(c.backend, func(t *testing.T) {
			exchange := plainRequests[c.backend]
			exchange.Recorded = c.backend + "/" + c.file + ".json"
			got, err := ask(t, c.backend, plainQuery, exchange)
			st.Must(t, source.Found, err)
			st.Equal(t, []int{len(got.Items), len(got.Related)}, []int{c.hits, c.related})
			if it := got.Items[c.n-1]; it.N != c.n || it.Date != c.date ||
				!strings.HasPrefix(it.Title, c.title) || !strings.HasPrefix(it.URL, c.url) || !strings.HasPrefix(it.Snippet, c.snippet) {
				t.Errorf("got %+v", it)
			}
		})
	}
}

func TestSyntheticSearches(t *testing.T) {
	for _, c := range []struct {
		backend            string
		query              Query
		want, reply, first string
	}{
		{
			"searxng", Query{Text: "!!g :fr <3 a!b", Kind: Scholar, Lang: "zh"}, "GET /search?categories=science&format=json&language=zh-CN&pageno=1&q=g fr 3 a!b",
			`{"results":[{"url":"javascript:alert(1)","title":"x"},{"url":"https://www.example.org/a","title":""}]}`, "{1 example.org https://www.example.org/a example.org  }",
		},
		{
			"keyless", Query{Text: "q", Kind: News}, `POST /search {"query":"q","max_results":5,"search_depth":"basic","topic":"news"}`,
			`{"results":[{"url":"https://example.org/","title":"T","published_date":"Tue, 11 Mar 2025 17:00:00 GMT"}]}`, "{1 T https://example.org/ example.org 2025-03-11 }",
		},
		{
			"brave", Query{Text: strings.Repeat("w ", 60), Kind: News, Lang: "zh"}, "GET /res/v1/news/search?count=5&q=" + strings.Repeat("w ", 49) + "w&search_lang=zh-hans",
			`{"type":"news","results":[{"url":"https://example.org/","title":"R&amp;D","age":"2 days ago"}]}`, "{1 R&D https://example.org/ example.org  }",
		},
		{
			"serper", Query{Text: "q", Kind: Scholar, Lang: "zh"}, `POST /scholar {"q":"q","num":5,"gl":"cn","hl":"zh-cn"}`,
			`{"organic":[{"link":"https://example.org/","title":"T","year":2021}]}`, "{1 T https://example.org/ example.org 2021 }",
		},
		{
			"serper", Query{Text: "q", Kind: News, Lang: "en"}, `POST /news {"q":"q","num":5,"hl":"en"}`,
			`{"news":[{"link":"https://example.org/","title":"T","date":"2024年3月5日"}]}`, "{1 T https://example.org/ example.org 2024-03-05 }",
		},
		{
			"wikipedia", Query{Text: "insource:/钙.*/ -x", Kind: Web}, "GET /w/api.php?action=query&format=json&list=search&srlimit=5&srnamespace=0&srsearch=insource 钙 x",
			`{"query":{"search":[{"title":"钙?"}]}}`, "{1 钙? https://zh.wikipedia.org/wiki/%E9%92%99%3F zh.wikipedia.org  }",
		},
	} {
		t.Run(c.backend, func(t *testing.T) {
			c.query.Count = 5
			got, err := ask(t, c.backend, c.query, st.Exchange{Want: c.want, Synthetic: c.reply})
			st.Must(t, source.Found, err)
			st.Equal(t, fmt.Sprint(got.Items), "["+c.first+"]")
		})
	}
}

func TestSyntheticNoHits(t *testing.T) {
	for backend, reply := range map[string]string{
		"searxng": `{"results":[],"unresponsive_engines":[]}`, "wikipedia": `{"query":{"search":[]}}`, "tavily": `{"results":[]}`,
		"brave": `{"type":"search"}`, "serper": `{"searchParameters":{}}`, "bocha": `{"code":200,"data":{"webPages":null}}`,
	} {
		exchange := plainRequests[backend]
		exchange.Synthetic = reply
		got, err := ask(t, backend, plainQuery, exchange)
		st.Must(t, source.Found, err)
		st.Equal(t, got, fields{Kind: Web, Items: []item{}, Related: []string{}})
	}
}

func TestTroubles(t *testing.T) {
	type trouble struct {
		backend             string
		status              int
		recorded, synthetic string
		reason              source.Reason
	}
	troubles := []trouble{
		{"wikipedia", 200, "wikipedia/error-with-200.json", "", source.Faulty},
		{"brave", 422, "brave/error-422.json", "", source.Rejected},
		{"bocha", 403, "bocha/error-403.json", "", source.Denied},
		{"bocha", 200, "bocha/error-403.json", "", source.Denied},
		{"brave", 422, "", `{"error":{"code":"SUBSCRIPTION_TOKEN_INVALID"}}`, source.Denied},
		{"serper", 400, "", `{"message":"Not enough credits"}`, source.Denied},
		{"tavily", 432, "", `{"detail":{"error":"plan"}}`, source.Denied},
		{"keyless", 403, "", `{"error":{"code":"cap","retry_after_seconds":90}}`, source.TooFast},
		{"searxng", 403, "", "<html>Forbidden</html>", source.Denied},
		{"searxng", 200, "", `{"results":[],"unresponsive_engines":[["duckduckgo","CAPTCHA"]]}`, source.Faulty},
	}
	for backend := range plainRequests {
		troubles = append(troubles,
			trouble{backend, 200, "", "<html></html>", source.Garbled}, trouble{backend, 200, "", "{}", source.Garbled},
			trouble{backend, 429, "", "", source.TooFast}, trouble{backend, 502, "", "", source.Faulty})
	}
	for _, c := range troubles {
		t.Run(fmt.Sprint(c.backend, " ", c.status), func(t *testing.T) {
			exchange := plainRequests[c.backend]
			exchange.Status, exchange.Recorded, exchange.Synthetic = c.status, c.recorded, c.synthetic
			_, err := ask(t, c.backend, plainQuery, exchange)
			if e, ok := errors.AsType[*source.Error](err); !ok || e.Reason != c.reason {
				t.Errorf("got %v, want reason %d", err, c.reason)
			}
		})
	}
}
