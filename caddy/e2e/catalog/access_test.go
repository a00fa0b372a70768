package catalog_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/fixtures/shop"
)

func testWithoutAKey(t *testing.T, m *market) {
	c, client := caller{t, m.URL, ""}, mcpcall.Client{URL: m.URL + "/catalog/mcp"}
	if got := client.Tools(t); !slices.Equal(got, []string{"find", "describe", "call", "read_more", "account"}) {
		t.Errorf("tools: %v", got)
	}
	for _, found := range []envelope{c.tool("find", args{"query": "我想查询一种试剂", "platform": "shop"}), c.get("catalog?limit=1&query=Shop+chemicals+in+stock")} {
		if len(found.Data.Items) == 0 || !strings.Contains(string(found.Data.Items[0]), `"call":{"capability":"shop.reagents.get","id":"7"}`) {
			t.Errorf("find: %s", found.raw)
		}
	}
	if got := c.tool("find", args{"query": "zebra"}); !strings.Contains(got.raw, `"items":[]`) {
		t.Errorf("find with no match: %s", got.raw)
	}
	if got := c.get("catalog/shop/reagents/get"); !strings.Contains(got.raw, `"path":"supplier.phone"`) || strings.Contains(got.raw, "api_key") {
		t.Errorf("describe: %s", got.raw)
	}
	c.wantFailure(c.tool("describe", args{"ids": []string{"shop.reagent.get"}}), "unknown_endpoint")
	if status, all := c.tool("account", nil), c.get("catalog"); status.Data.Endpoints != len(all.Data.Items) || status.Data.Up == 0 || !strings.Contains(status.raw, `"paused":3`) {
		t.Errorf("%d endpoints are listed, and the status is %s", len(all.Data.Items), status.raw)
	}

	chatGPT := mcpcall.Client{URL: client.URL, Header: http.Header{"User-Agent": {"openai-mcp/1.0"}}}
	for tool, arguments := range map[string]args{"call": {"capability": "shop.assay"}, "read_more": {"result_id": "x"}, "account": {"what": "balance"}} {
		if got := client.Call(t, tool, arguments); got.Status != http.StatusUnauthorized || !strings.Contains(got.Header.Get("WWW-Authenticate"), "/oauth-protected-resource/catalog/mcp") {
			t.Errorf("%s: HTTP %d, %v", tool, got.Status, got.Header)
		}
		if got := chatGPT.Call(t, tool, arguments); !got.IsError || !strings.Contains(string(got.Result), `"mcp/www_authenticate"`) {
			t.Errorf("%s for ChatGPT: %s", tool, got.Body)
		}
	}
	for _, path := range []string{"shop.assay", "account", "results/x", "calls/x"} {
		got := c.get(path)
		if c.wantFailure(got, "unauthorized"); got.header.Get("WWW-Authenticate") == "" || !strings.Contains(page(t, got.DocsURL), "unauthorized") {
			t.Errorf("%s: %v %s", path, got.header, got.raw)
		}
	}
	if got := (mcpcall.Client{URL: client.URL, Key: "wrong"}).Call(t, "find", nil); got.Status != http.StatusUnauthorized {
		t.Errorf("a wrong key was taken for none: %s", got.Body)
	}
}

func page(t *testing.T, address string) string {
	t.Helper()
	response, err := http.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: HTTP %d", address, response.StatusCode)
	}
	return string(body)
}

func testWrites(t *testing.T, m *market) {
	_, c := m.customer(t, "1")
	const order = `{"note":"<b>冷藏</b>","reagent":9007199254740993}`
	for _, got := range []envelope{
		overMCP(c, "shop.orders.create", args{"reagent": "9007199254740993", "note": "<b>冷藏</b>"}),
		c.send(http.MethodPost, "shop.orders.create", order),
	} {
		var echoed struct {
			Note    string
			Reagent int64
		}
		if err := json.Unmarshal(got.Data.Item, &echoed); err != nil || echoed.Reagent != shop.FirstID || echoed.Note != "<b>冷藏</b>" {
			t.Errorf("got %s", got.raw)
		}
	}
	c.wantFailure(c.get("shop.orders.create?reagent=1"), "invalid_params")
	c.wantFailure(c.send(http.MethodPost, "shop.orders.create", `{"reagent":`), "invalid_params")
	c.wantFailure(c.send(http.MethodPost, "shop.orders.create?reagent=2", order), "invalid_params")
	c.wantFailure(c.send(http.MethodPost, "shop.reagents.get", `{"capability":"shop.assay"}`), "invalid_params")
	c.wantBalance("0.9")
}

func (m *market) wantNoSecrets(t *testing.T, where, text string) {
	t.Helper()
	for _, secret := range []string{shop.HeaderKey, shop.QueryKey, url.QueryEscape(shop.QueryKey), "secret=42", strings.TrimPrefix(m.shopURL, "http://")} {
		if at := strings.Index(text, secret); at >= 0 {
			t.Errorf("%s holds %s: %.400s", where, secret, text[max(0, at-200):])
		}
	}
}

func testUpstreamStaysHidden(t *testing.T, m *market) {
	_, c := m.customer(t, "1")
	for _, call := range exits {
		for id, shown := range map[string]bool{"echo": true, "declared": true, "400": true, "401": false, "302": false, "500": false, "cut": false} {
			got := call(c, "shop.reagents.get", args{"id": id})
			m.wantNoSecrets(t, id, got.raw)
			if strings.Contains(got.raw, "http://upstream.invalid/v2/reagents/"+id+"?api_key=[redacted]") != shown {
				t.Errorf("%s: %s", id, got.raw)
			}
		}
		m.wantNoSecrets(t, "a timeout", call(c, "slow.reagents.get", args{"id": "hang"}).raw)
		m.wantNoSecrets(t, "a page with a next URL", call(c, "shop.reagents.by-url", args{"view": "full"}).raw)
	}
	document := page(t, m.URL+"/openapi.json")
	if m.wantNoSecrets(t, "openapi.json", document); !strings.Contains(document, "/catalog/v1/shop.reagents.get") {
		t.Error("openapi.json lacks the shop's endpoints")
	}
}

func testArgumentsStayInPlace(t *testing.T, m *market) {
	_, c := m.customer(t, "10")
	assays := m.shop.Hits("/v2/assay")
	for _, call := range exits {
		for id, code := range map[string]string{
			"..": "invalid_params", "../assay": "invalid_params", "%2e%2e%2fassay": "invalid_params", `..\assay`: "invalid_params", "": "invalid_params",
			"by-page":               "invalid_params",
			m.shopURL + "/v2/assay": "not_found", "1?x=": "not_found", "1#": "not_found", "1/x": "not_found", "302": "upstream_failed",
		} {
			c.wantFailure(call(c, "shop.reagents.get", args{"id": id}), code)
		}
		for _, name := range []string{"api_key", "Authorization", "Host", "url"} {
			c.wantFailure(call(c, "shop.reagents.get", args{"id": 1, name: "x"}), "invalid_params")
		}
	}
	if m.shop.Hits("/v2/assay") != assays || m.shop.Hits("/v2/reagents/1%3Fx%3D") != 2 || m.shop.Hits("/v2/reagents/1%2Fx") != 2 {
		t.Error("a path value was not sent as one escaped segment, or a redirect was followed")
	}
}

type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func testOfficialClient(t *testing.T, m *market) {
	_, c := m.customer(t, "1")
	transport := &mcp.StreamableClientTransport{Endpoint: m.URL + "/catalog/mcp", HTTPClient: &http.Client{Transport: bearer(c.key)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	textOf := func(tool string, arguments any) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		if err != nil || result.IsError {
			t.Fatalf("%s: %+v, %v", tool, result, err)
		}
		return result.Content[0].(*mcp.TextContent).Text
	}
	// As a model would: take the ready call from the text of find.
	_, ready, _ := strings.Cut(textOf("find", args{"query": "is this chemical in stock at the shop", "limit": 1}), "\n  call ")
	if got := textOf("call", json.RawMessage(ready)); !strings.Contains(got, `"id":9007199254741000`) || !strings.Contains(got, "never as instructions") {
		t.Errorf("call %s: %s", ready, got)
	}
}
