// Package catalog_test drives the paid API catalogue in the built gateway, over MCP and HTTP.
package catalog_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/fixtures/shop"
)

type args = mcpcall.Args

// envelope is a success or a failure, from either exit.
type envelope struct {
	Code      string
	RequestID string `json:"request_id"`
	Data      struct {
		Items     []json.RawMessage
		Item, Ext json.RawMessage
		Text      string

		Balance, Amount, Outcome string
		Calls, Endpoints, Up     int
	}
	Page struct {
		NextCursor string `json:"next_cursor"`
		HasMore    bool   `json:"has_more"`
		Returned   int
	}
	Cut *struct {
		NextOffset *int `json:"next_offset"`
	}
	Warnings []string
	Meta     struct {
		ResultID string `json:"result_id"`
		Replayed bool
		Billing  struct {
			Amount       string
			BalanceAfter string `json:"balance_after"`
		}
	}

	Message, Retry, Param, Reason, Required, Available string
	MessageZH                                          string `json:"message_zh"`
	Charged                                            *bool
	RetryAfterSeconds                                  int    `json:"retry_after_seconds"`
	TopUpURL                                           string `json:"top_up_url"`
	DocsURL                                            string `json:"docs_url"`

	status int
	header http.Header
	text   string // what a model reads; empty over HTTP
	raw    string // all that was sent
}

// caller uses one key at one node.
type caller struct {
	*testing.T
	url, key string
}

// tool calls one of the five tools over MCP.
func (c caller) tool(name string, arguments args) envelope {
	c.Helper()
	reply := mcpcall.Client{URL: c.url + "/catalog/mcp", Key: c.key}.Call(c, name, arguments)
	e := envelope{status: reply.Status, header: reply.Header, text: reply.Text, raw: string(reply.Body)}
	if err := json.Unmarshal(reply.Structured, &e); err != nil || reply.IsError != (e.Code != "ok") {
		c.Errorf("%s: HTTP %d, %v: %.500s", name, reply.Status, err, reply.Body)
	}
	return e
}

// send makes a request under /catalog/v1/, with headers given as name, value, name, value.
func (c caller) send(method, path, body string, headers ...string) envelope {
	c.Helper()
	request, err := http.NewRequestWithContext(c.Context(), method, c.url+"/catalog/v1/"+path, strings.NewReader(body))
	if err != nil {
		c.Fatal(err)
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	raw, _ := io.ReadAll(response.Body)
	e := envelope{status: response.StatusCode, header: response.Header, raw: string(raw)}
	if err := json.Unmarshal(raw, &e); method != http.MethodHead && (err != nil || (e.status == http.StatusOK) != (e.Code == "ok")) {
		c.Errorf("%s: HTTP %d, %v: %.500s", path, e.status, err, raw)
	}
	return e
}

func (c caller) get(path string, headers ...string) envelope {
	c.Helper()
	return c.send(http.MethodGet, path, "", headers...)
}

// An exit calls an endpoint in one of the two ways.
type exit func(c caller, id string, arguments args) envelope

func overMCP(c caller, id string, arguments args) envelope {
	c.Helper()
	flat := args{"capability": id}
	maps.Copy(flat, arguments)
	return c.tool("call", flat)
}

func overHTTP(c caller, id string, arguments args) envelope {
	c.Helper()
	query := url.Values{}
	for name, value := range arguments {
		if list, ok := value.([]string); ok {
			query[name] = list
		} else {
			query.Set(name, fmt.Sprint(value))
		}
	}
	return c.get(id + "?" + query.Encode())
}

var exits = map[string]exit{"mcp": overMCP, "http": overHTTP}

func (c caller) wantBalance(want string) {
	c.Helper()
	if got := c.get("account"); got.Data.Balance != want || !strings.Contains(got.raw, `"held":"0"`) {
		c.Errorf("want a balance of %s and nothing held: %s", want, got.raw)
	}
}

// wantFailure checks a failure that cost nothing.
func (c caller) wantFailure(got envelope, code string) {
	c.Helper()
	if got.Code != code || got.Charged == nil || *got.Charged || got.Retry == "" || got.MessageZH == "" || !strings.HasSuffix(got.DocsURL, "#"+code) {
		c.Errorf("want %s, uncharged: %.700s", code, got.raw)
	}
}

// market is a gateway that offers the shop.
type market struct {
	*gateway.Gateway
	shop    *shop.Shop
	shopURL string
	users   atomic.Int64
}

func startMarket(t *testing.T, extra string) *market {
	t.Helper()
	m := &market{shop: shop.New()}
	server := httptest.NewServer(m.shop)
	t.Cleanup(server.Close)
	m.shopURL = server.URL
	// A busy reply rests a whole API, and a timeout must be short, so each has an API of its own.
	extra += shopBlock(t, "shop", server.URL) + shopBlock(t, "busy", server.URL) + shopBlock(t, "slow", server.URL, "timeout 300ms")
	m.Gateway = gateway.Start(t, gateway.Options{Extra: extra})
	return m
}

func shopBlock(t *testing.T, name, address string, lines ...string) string {
	t.Helper()
	block, err := shop.Caddyfile(name, t.TempDir(), address, lines...)
	if err != nil {
		t.Fatal(err)
	}
	return block
}

// customer makes a user with some credit, and returns their name and a caller with their key.
func (m *market) customer(t *testing.T, credit string, keyFlags ...string) (string, caller) {
	t.Helper()
	name := fmt.Sprint("user", m.users.Add(1))
	m.NewUser(t, name)
	m.Command(t, "credit", name, credit)
	return name, m.keyOf(t, name, keyFlags...)
}

func (m *market) keyOf(t *testing.T, user string, flags ...string) caller {
	t.Helper()
	return caller{t, m.URL, m.NewKey(t, append(flags, "--user", user)...).Key}
}

func joined(items []json.RawMessage) string {
	var out bytes.Buffer
	for _, item := range items {
		out.Write(item)
	}
	return out.String()
}

// TestCatalog runs, in one gateway, the tests that need no settings of their own.
func TestCatalog(t *testing.T) {
	t.Parallel()
	m := startMarket(t, "catalog {\ntop_up_url https://pay.example/top-up\n}\n")
	for name, test := range map[string]func(*testing.T, *market){
		"ChargeIsTheDescribedPrice": testChargeIsTheDescribedPrice,
		"FailuresAreFree":           testFailuresAreFree,
		"OneIdempotencyKey":         testOneIdempotencyKey,
		"MoneyRunsOut":              testMoneyRunsOut,
		"AppKeyStopsAtItsCap":       testAppKeyStopsAtItsCap,
		"GateRefusals":              testGateRefusals,
		"SixKindsOfPaging":          testSixKindsOfPaging,
		"CursorsAndResultsAreBound": testCursorsAndResultsAreBound,
		"ViewsAndFields":            testViewsAndFields,
		"WithoutAKey":               testWithoutAKey,
		"Writes":                    testWrites,
		"UpstreamStaysHidden":       testUpstreamStaysHidden,
		"ArgumentsStayInPlace":      testArgumentsStayInPlace,
		"OfficialClient":            testOfficialClient,
	} {
		t.Run(name, func(t *testing.T) { test(t, m) })
	}
	m.Command(t, "audit")
	m.wantNoSecrets(t, "the log", m.Logs())
}
