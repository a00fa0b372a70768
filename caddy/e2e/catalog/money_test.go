package catalog_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/oauthflow"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func testChargeIsTheDescribedPrice(t *testing.T, m *market) {
	for name, call := range exits {
		user, c := m.customer(t, "1")
		described := c.tool("describe", args{"ids": []string{"shop.reagents.get", "shop.reagents.by-page"}}).raw
		for _, price := range []string{`"amount":"0.002","unit":"call"`, `"amount":"0.001","unit":"item","max_per_call":"0.02"`} {
			if !strings.Contains(described, price) {
				t.Errorf("describe lacks %s: %s", price, described)
			}
		}
		for _, step := range []struct {
			id              string
			arguments       args
			amount, balance string
		}{
			{"shop.reagents.get", args{"id": 7, "max_price": "0.002"}, "0.002", "0.998"},
			{"shop/reagents/by-page", args{"limit": 3}, "0.003", "0.995"},
			{"shop.reagents.by-page", args{"limit": 10, "page": 3}, "0.005", "0.99"},
			{"shop.reagents.by-page", args{"limit": 10, "page": 4}, "0", "0.99"},
			{"shop.reagents.by-page", args{"limit": 25}, "0.02", "0.97"},
		} {
			got := call(c, step.id, step.arguments)
			if billing := got.Meta.Billing; billing.Amount != step.amount || billing.BalanceAfter != step.balance ||
				name == "mcp" && !strings.Contains(got.text, "Charged: "+step.amount+" USD") {
				t.Errorf("%s %v over %s: want %s, leaving %s: %.600s", step.id, step.arguments, name, step.amount, step.balance, got.raw)
			}
			if receipt := c.get("calls/" + got.RequestID); receipt.Data.Amount != step.amount || receipt.Data.Outcome != "ok" {
				t.Errorf("receipt: %s", receipt.raw)
			}
		}
		c.wantBalance("0.97")
		if usage := c.tool("account", args{"what": "usage", "group_by": "endpoint"}); usage.Data.Amount != "0.03" || usage.Data.Calls != 5 {
			t.Errorf("usage: %s", usage.raw)
		}
		var logged struct {
			Cost int `json:"cost_quota"`
		}
		if err := json.Unmarshal([]byte(m.Command(t, "usage", "--json", "--user", user)), &logged); err != nil || logged.Cost != 30_000 {
			t.Errorf("the request log has a cost of %d: %v", logged.Cost, err)
		}
	}
	testenv.Eventually(t, "describe shows the calls", func() bool {
		return strings.Contains(caller{t, m.URL, ""}.get("catalog/shop.reagents.by-page").raw, `"success_rate":1,"median_ms":`)
	})
}

func testFailuresAreFree(t *testing.T, m *market) {
	_, c := m.customer(t, "1")
	for _, test := range []struct {
		id          string
		arguments   args
		code, retry string
		status      int
	}{
		{"shop.reagents.get", args{"id": 404}, "not_found", "no", 404},
		{"shop.reagents.get", args{"id": 422}, "invalid_params", "after_fix", 400},
		{"shop.reagents.get", args{"id": 401}, "upstream_failed", "yes", 502},
		{"shop.reagents.get", args{"id": 500}, "upstream_failed", "yes", 502},
		{"shop.reagents.get", args{"id": "declared"}, "upstream_failed", "yes", 502},
		{"shop.reagents.get", args{"id": "html"}, "upstream_failed", "yes", 502},
		{"shop.reagents.get", args{"id": "cut"}, "upstream_failed", "yes", 502},
		{"busy.reagents.get", args{"id": 429}, "upstream_busy", "yes", 503},
		{"slow.reagents.get", args{"id": "hang"}, "timeout", "yes", 504},
		{"shop.reagents.get", args{"id": 13, "max_price": "0.0019"}, "max_price_exceeded", "after_fix", 400},
		{"shop.reagents.by-page", args{"limit": 1, "max_price": 0.019}, "max_price_exceeded", "after_fix", 400},
		{"shop.reagents.get", args{"id": 13, "max_price": "cheap"}, "invalid_params", "after_fix", 400},
		{"shop.reagents.get", args{"id": 13, "view": "wide"}, "invalid_params", "after_fix", 400},
		{"shop.reagents.get", args{"ID": 13}, "invalid_params", "after_fix", 400},
		{"shop.reagents.by-page", args{"limit": 51}, "invalid_params", "after_fix", 400},
		{"shop.retired", nil, "capability_paused", "yes", 503},
		{"shop.unpriced", nil, "unknown_endpoint", "no", 404},
		{"shop.orders.clear", nil, "unknown_endpoint", "no", 404},
	} {
		viaMCP, viaHTTP := overMCP(c, test.id, test.arguments), overHTTP(c, test.id, test.arguments)
		c.wantFailure(viaMCP, test.code)
		c.wantFailure(viaHTTP, test.code)
		if viaHTTP.status != test.status || viaHTTP.Retry != test.retry || viaMCP.Message != viaHTTP.Message || !strings.HasPrefix(viaMCP.text, test.code) {
			t.Errorf("%s %v: HTTP %d %s\nMCP %s", test.id, test.arguments, viaHTTP.status, viaHTTP.raw, viaMCP.raw)
		}
	}
	c.wantFailure(c.get("shop.reagents.get?id=13", "X-Max-Price", "0"), "max_price_exceeded")
	if got := c.send(http.MethodHead, "shop.reagents.get?id=13", ""); got.status != http.StatusBadRequest {
		t.Errorf("HEAD gave %d", got.status)
	}
	if hits := m.shop.Hits("/v2/reagents/13"); hits != 0 {
		t.Errorf("refused calls reached the shop %d times", hits)
	}
	c.wantBalance("1")
}

func testOneIdempotencyKey(t *testing.T, m *market) {
	_, c := m.customer(t, "1")
	replies := make([]envelope, 50)
	var calls sync.WaitGroup
	for i := range replies {
		calls.Go(func() {
			if i%2 == 0 {
				replies[i] = overMCP(c, "shop.reagents.get", args{"id": 21, "idempotency_key": "once"})
			} else {
				replies[i] = c.get("shop/reagents/get?id=21", "Idempotency-Key", "once")
			}
		})
	}
	calls.Wait()
	firsts := 0
	for _, reply := range replies {
		if !reply.Meta.Replayed {
			firsts++
		}
		if reply.RequestID != replies[0].RequestID || !strings.Contains(string(reply.Data.Item), "Reagent 21") {
			t.Errorf("a reply differs: %s", reply.raw)
		}
	}
	if hits := m.shop.Hits("/v2/reagents/21"); hits != 1 || firsts != 1 {
		t.Errorf("the shop was asked %d times, and %d replies were not replays", hits, firsts)
	}
	c.wantBalance("0.998")

	c.wantFailure(overMCP(c, "shop.reagents.get", args{"id": 22, "idempotency_key": "once"}), "idempotency_conflict")
	c.wantFailure(overMCP(c, "shop.reagents.get", args{"id": 500, "idempotency_key": "again"}), "upstream_failed")
	if got := overMCP(c, "shop.reagents.get", args{"id": 22, "idempotency_key": "again"}); got.Code != "ok" {
		t.Errorf("a failure did not free its key: %s", got.raw)
	}
}

func TestACallWithAKeyOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	arrived, proceed := make(chan struct{}, 2), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-proceed:
			_, _ = io.WriteString(w, `{"purity":1}`)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	m := &market{Gateway: gateway.Start(t, gateway.Options{Extra: shopBlock(t, "shop", server.URL, "timeout 2m") + "catalog {\nduplicate_wait 50ms\n}"})}
	_, c := m.customer(t, "5")
	for _, query := range []string{"", "?idempotency_key=assay"} {
		ctx, hangUp := context.WithCancel(t.Context())
		go func() { <-arrived; hangUp() }()
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, m.URL+"/catalog/v1/shop.assay"+query, nil)
		request.Header.Set("Authorization", "Bearer "+c.key)
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
			t.Fatalf("HTTP %d before the shop answered", response.StatusCode)
		}
		// The call with no key ends with its caller, and is free.
		testenv.Eventually(t, "the first call has ended", func() bool {
			time.Sleep(100 * time.Millisecond) // to stay within the key's rate
			return c.get("account?what=usage").Data.Calls == 1
		})
	}
	c.wantFailure(c.get("shop.assay?idempotency_key=assay"), "call_in_progress")
	close(proceed)
	testenv.Eventually(t, "the repeat gets the result", func() bool { return c.get("shop.assay?idempotency_key=assay").Meta.Replayed })
	c.wantBalance("3")
}

func testMoneyRunsOut(t *testing.T, m *market) {
	_, c := m.customer(t, "0.011")
	replies := make([]envelope, 20)
	var calls sync.WaitGroup
	for i := range replies {
		calls.Go(func() { replies[i] = overHTTP(c, "shop.reagents.get", args{"id": 23}) })
	}
	calls.Wait()
	for _, got := range replies {
		if got.Code != "ok" && (got.status != 402 || got.Code != "insufficient_balance" || got.Required != "0.002" || got.Available != "0.001" || got.TopUpURL != "https://pay.example/top-up") {
			t.Errorf("got %s", got.raw)
		}
	}
	if hits := m.shop.Hits("/v2/reagents/23"); hits != 5 {
		t.Errorf("the balance covers 5 calls, and the shop had %d", hits)
	}
	c.wantBalance("0.001")
}

func testAppKeyStopsAtItsCap(t *testing.T, m *market) {
	owner := oauthflow.SignIn(t, http.DefaultClient, m.URL, "owner", m.Password)
	tokens := oauthflow.Register(t, http.DefaultClient, m.URL).Connect(t, owner, m.URL, m.URL+"/catalog/mcp", "")
	app := caller{t, m.URL, tokens.Access}
	for range 2 {
		if got := overMCP(app, "shop.assay", nil); got.Meta.Billing.Amount != "2" {
			t.Fatalf("got %s", got.raw)
		}
	}
	refused := overMCP(app, "shop.assay", nil)
	if app.wantFailure(refused, "key_budget_exceeded"); refused.Available != "1" {
		t.Errorf("got %s", refused.raw)
	}
	if account := app.tool("account", nil); !strings.Contains(account.raw, `"monthly_cap":"5","spent_this_month":"4"`) {
		t.Errorf("account: %s", account.raw)
	}
}

func testGateRefusals(t *testing.T, m *market) {
	user, c := m.customer(t, "1", "--tool-rate", "2/1h")
	for _, call := range exits {
		if got := call(c, "shop.reagents.get", args{"id": 1}); got.Code != "ok" {
			t.Fatalf("got %s", got.raw)
		}
	}
	m.Command(t, "team", "create", "checkers", "--retrieval", "verify")
	m.Command(t, "team", "add-member", "checkers", user)
	bound := m.keyOf(t, user, "--team", "checkers")
	for name, call := range exits {
		got := call(c, "shop.reagents.get", args{"id": 1})
		c.wantFailure(got, "rate_limited")
		if got.RetryAfterSeconds < 3000 || name == "http" && got.header.Get("Retry-After") != fmt.Sprint(got.RetryAfterSeconds) {
			t.Errorf("over %s: %v %s", name, got.header, got.raw)
		}
		c.wantFailure(call(bound, "shop.reagents.get", args{"id": 1}), "key_scope_denied")
	}
	bound.wantBalance("0.996")

	// These two are refused before the catalogue is reached.
	slow := m.keyOf(t, user, "--rate", "1/1h")
	slow.get("account")
	c.wantFailure(slow.get("account"), "rate_limited")
	m.Command(t, "user", "disable", user)
	c.wantFailure(bound.get("account"), "account_suspended")
}
