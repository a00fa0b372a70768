package catalog_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/fixtures/shop"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func unpack(t *testing.T, name string) string {
	t.Helper()
	file, err := os.Open(filepath.Join(testenv.Corpus(t, "openapi"), name+".gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	reader, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return save(t, name, string(text))
}

func TestRealDocuments(t *testing.T) {
	t.Parallel()
	arrived := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		arrived <- strings.Join(strings.Fields(fmt.Sprintln(r.Method, r.RequestURI, r.Header.Values("Authorization"), r.Header.Get("Cookie"), r.Header.Get("Content-Type"), string(body))), " ")
		w.Header().Set("Link", `<https://api.github.com/repositories/1/issues?state=open&per_page=1&page=2>; rel="next"`)
		if strings.HasPrefix(r.URL.Path, "/gh/") {
			_, _ = io.WriteString(w, `[{"id":1}]`)
		} else {
			_, _ = io.WriteString(w, `{"data":[{"id":"cus_9"}],"has_more":true}`)
		}
	}))
	t.Cleanup(server.Close)
	overlay := func(target, paging string) string {
		return save(t, "overlay.yaml", fmt.Sprintf("overlay: 1.0.0\nactions:\n- target: %s\n  update: {x-paging: %s}\n", target, paging))
	}
	g := gateway.Start(t, gateway.Options{Extra: fmt.Sprintf(`
		api github {
			openapi %[2]s
			overlay %[3]s
			url %[1]s/gh
			header Authorization "token github-key"
			price 0.001
			allow issues/create issues/add-labels
		}
		api stripe {
			openapi %[4]s
			overlay %[5]s
			url %[1]s
			header Authorization "Bearer stripe-key"
			price 0.001
			allow PostCustomers
		}
		api meteo {
			openapi %[6]s
			url %[1]s/
			query apikey meteo-key
			price 0.001
		}`, server.URL,
		unpack(t, "github-rest.json"), overlay(`$.paths.*[?@.operationId == 'issues/list-for-repo']`, "{type: link, size_param: per_page, max_size: 100}"),
		unpack(t, "stripe.yaml"), overlay(`$.paths['/v1/customers'].get`, "{type: last_item, param: starting_after, next: /id, items: /data, has_more: /has_more}"),
		filepath.Join(testenv.Corpus(t, "openapi"), "open-meteo-forecast.yml"))})
	c := caller{t, g.URL, g.Key}

	list := mcpcall.Client{URL: g.URL + "/catalog/mcp"}.Request(t, "tools/list")
	endpoints := c.get("catalog/status").Data.Endpoints
	if t.Logf("tools/list has %d bytes for %d endpoints", len(list.Body), endpoints); len(list.Body) >= 8000 || list.Result == nil || endpoints < 690 {
		t.Error("want under 8,000 bytes, and 690 or more endpoints")
	}

	expect := func(reply envelope, want string) envelope {
		t.Helper()
		if reply.Code != "ok" {
			t.Fatalf("want %s, got %s", want, reply.raw)
		}
		if got := <-arrived; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		return reply
	}
	issues := args{"owner": "o", "repo": "r", "state": "open", "per_page": 1}
	issues["cursor"] = expect(overMCP(c, "github.issues.list-for-repo", issues), "GET /gh/repos/o/r/issues?state=open&per_page=1 [token github-key]").Page.NextCursor
	expect(overHTTP(c, "github.issues.list-for-repo", issues), "GET /gh/repos/o/r/issues?state=open&per_page=1&page=2 [token github-key]")
	expect(overMCP(c, "github.repos/get-content", args{"owner": "o", "repo": "a/b", "path": "docs/read me.md", "ref": "v1&x"}),
		"GET /gh/repos/o/a%2Fb/contents/docs/read%20me.md?ref=v1%26x [token github-key]")
	expect(overMCP(c, "github.repos.list-webhook-deliveries", args{"owner": "o", "repo": "r", "hook_id": 9007199254740993, "cursor__query": "v1_2"}),
		"GET /gh/repos/o/r/hooks/9007199254740993/deliveries?cursor=v1_2 [token github-key]")
	expect(overMCP(c, "github.issues.create", args{"owner": "o", "repo": "r", "title": "Bug", "labels": []string{"a"}, "assignee": nil}),
		`POST /gh/repos/o/r/issues [token github-key] application/json {"assignee":null,"labels":["a"],"title":"Bug"}`)
	expect(overMCP(c, "github.issues.add-labels", args{"owner": "o", "repo": "r", "issue_number": 1234567, "body": args{"labels": []string{"bug"}}}),
		`POST /gh/repos/o/r/issues/1234567/labels [token github-key] application/json {"labels":["bug"]}`)

	const customers = "GET /v1/customers?created%5Bgte%5D=1700000000&expand%5B0%5D=data.tax"
	cursor := expect(overMCP(c, "stripe.GetCustomers", args{"created": args{"gte": 1700000000}, "expand": []string{"data.tax"}}), customers+" [Bearer stripe-key]").Page.NextCursor
	expect(c.get("stripe.GetCustomers?created[gte]=1700000000&expand[]=data.tax&cursor="+cursor, "Cookie", "mine=1"), customers+"&starting_after=cus_9 [Bearer stripe-key]")
	expect(overMCP(c, "stripe.PostCustomers", args{"email": "a+b@example.org", "address": args{"city": "北京"}, "metadata": args{"k": "v"}, "balance": 5}),
		"POST /v1/customers [Bearer stripe-key] application/x-www-form-urlencoded address%5Bcity%5D=%E5%8C%97%E4%BA%AC&balance=5&email=a%2Bb%40example.org&metadata%5Bk%5D=v")

	for _, call := range exits {
		expect(call(c, "meteo.get_v1_forecast", args{"latitude": 52.52, "longitude": "13.41", "hourly": []string{"temperature_2m", "rain"}, "past_days": 2}),
			"GET /v1/forecast?latitude=52.52&longitude=13.41&hourly=temperature_2m,rain&past_days=2&apikey=meteo-key []")
	}
	if got := overMCP(c, "meteo.get_v1_forecast", args{"latitude": 1, "longitude": 1, "past_days": 93}); got.Message != "past_days must be at most 92." {
		t.Errorf("got %s", got.raw)
	}
	if got := c.tool("describe", args{"ids": []string{"stripe.PostCustomers"}}); len(got.text) > 20_000 || !strings.Contains(got.text, "- address {") {
		t.Errorf("describe has %d bytes: %.2000s", len(got.text), got.text)
	}
}

// TestFilesAndKeysAsPeopleSaveThem has Windows line ends, byte-order marks, an accent in a path, and a key with a newline.
func TestFilesAndKeysAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(shop.New())
	t.Cleanup(server.Close)
	resave := func(name string) string {
		text, err := os.ReadFile(filepath.Join("../../../fixtures/shop", name))
		if err != nil {
			t.Fatal(err)
		}
		return save(t, "café "+name, "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	}
	g := gateway.Start(t, gateway.Options{
		Env: []string{"SHOP_KEY=" + shop.HeaderKey + "\r\n", "SCIROUTER_LOCALE=zh"},
		Extra: fmt.Sprintf("api shop {\nopenapi %q\noverlay %q\nurl %s/v2\nheader Authorization \"Bearer {env.SHOP_KEY}\"\nquery api_key {file.%s}\n}",
			resave("openapi.yaml"), resave("prices.yaml"), server.URL, save(t, "key", "\ufeff"+shop.QueryKey+" \n\n")),
	})
	c := caller{t, g.URL, g.Key}
	if got := overMCP(c, "shop.reagents.by-page", args{"limit": " ３ "}); !strings.Contains(got.text, "共 3 条。扣费：0.003 USD") {
		t.Errorf("got %s", got.raw)
	}
	if list := (mcpcall.Client{URL: g.URL + "/catalog/mcp"}).Request(t, "tools/list"); len(list.Body) >= 8000 {
		t.Errorf("tools/list in Chinese has %d bytes", len(list.Body))
	}
}

func testSavedReplies(t *testing.T, g *gateway.Gateway) {
	for _, test := range []struct {
		id, param, file, want string
		status, items         int
	}{
		{"crossref.works.search", "query", "crossref/search-select.json", `"DOI":"10.1093/obo/9780199830060-0238"`, 200, 3},
		{"crossref.works.search", "query", "crossref/empty.json", `"result_status":"empty"`, 200, 0},
		{"crossref.works.search", "query", "crossref/error-400.json", `"code":"invalid_params"`, 400, 0},
		{"europepmc.articles.search", "query", "europepmc/search-lite.json", `"pmid":"20516115"`, 200, 1},
		{"pubchem.compounds.search", "name", "pubchem/properties-three-cids.json", `"MolecularWeight":"194.19"`, 200, 3},
		{"pubchem.compounds.search", "name", "pubchem/fault-404-name-not-found.json", `"code":"not_found"`, 404, 0},
	} {
		reply, err := os.ReadFile(filepath.Join(testenv.Corpus(t, "sources"), test.file))
		if err != nil {
			t.Fatal(err)
		}
		source := filepath.Dir(test.file)
		g.Sources.Intercept(source, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(test.status)
			_, _ = w.Write(reply)
		})
		if got := overMCP(caller{t, g.URL, g.Key}, test.id, args{test.param: "x"}); len(got.Data.Items) != test.items || !strings.Contains(got.raw, test.want) {
			t.Errorf("%s: %.600s", test.file, got.raw)
		}
		g.Sources.Intercept(source, nil)
	}
}

func TestStarterCatalogue(t *testing.T) {
	t.Parallel()
	g := gateway.Start(t, gateway.Options{})
	c := caller{t, g.URL, g.Key}
	for query, want := range map[string]string{
		"谁引用了这篇论文":                        "europepmc.articles.citations",
		"阿司匹林的分子量":                        "pubchem.compounds.",
		"metadata for a DOI":              "crossref.works.get",
		"brand names of a drug":           "pubchem.compounds.synonyms",
		"search for papers with Crossref": "crossref.works.search",
	} {
		if got := c.tool("find", args{"query": query}); !strings.HasPrefix(got.text, want) {
			t.Errorf("%s found %s", query, got.text)
		}
	}

	// Each endpoint's ready call reaches its source, and the items are found in the reply.
	for _, item := range c.get("catalog").Data.Items {
		var endpoint struct {
			Platform string
			Call     args
		}
		if err := json.Unmarshal(item, &endpoint); err != nil {
			t.Fatal(err)
		}
		before := len(g.Sources.Requests(endpoint.Platform))
		got := c.tool("call", endpoint.Call)
		if len(g.Sources.Requests(endpoint.Platform)) != before+1 || got.Meta.Billing.Amount != "0" || got.Page.Returned == 0 {
			t.Errorf("%v: %.300s", endpoint.Call, got.raw)
		}
	}
	c.wantFailure(overMCP(c, "pubchem.compounds.get", args{"cid": 999999999}), "not_found")

	t.Run("SavedReplies", func(t *testing.T) { testSavedReplies(t, g) })

	// The catalogue and the research tools keep one rate: a rest that one is told to take binds the other.
	g.Sources.Intercept("pubchem", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	c.wantFailure(overMCP(c, "pubchem.compounds.get", args{"cid": 2519}), "upstream_busy")
	before := len(g.Sources.Requests("pubchem"))
	resolved := mcpcall.Client{URL: g.URL + "/mcp", Key: g.Key}.Call(t, "resolve_identifier", args{"kind": "compound", "identifier": "2519"})
	if !resolved.IsError || len(g.Sources.Requests("pubchem")) != before {
		t.Errorf("PubChem was asked while it rested: %s", resolved.Body)
	}
}
