package catalog_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/shop"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func testSixKindsOfPaging(t *testing.T, m *market) {
	_, c := m.customer(t, "1")
	var want string
	for n := range int64(shop.Reagents) {
		want += fmt.Sprintf(`{"id":%d}`, shop.FirstID+n)
	}
	for _, kind := range []string{"cursor", "page", "offset", "link", "url", "last"} {
		id, before := "shop.reagents.by-"+kind, m.shop.Hits("/v2/reagents/by-"+kind)
		arguments, got := args{"limit": 10, "fields": []string{"id"}}, ""
		// A cursor from one exit serves at the other.
		for i, call := range []exit{overMCP, overHTTP, overMCP} {
			page := call(c, id, arguments)
			got, arguments["cursor"] = got+joined(page.Data.Items), page.Page.NextCursor
			if more := i < 2; page.Page.HasMore != more || (page.Page.NextCursor != "") != more {
				t.Errorf("%s, page %d: %s", kind, i+1, page.raw)
			}
		}
		if hits := m.shop.Hits("/v2/reagents/by-"+kind) - before; got != want || hits != 3 {
			t.Errorf("%s: %d requests brought %s", kind, hits, got)
		}
	}
	if m.shop.Hits("/elsewhere") > 0 {
		t.Error("a next URL was fetched")
	}
	c.wantBalance("0.85")
}

func testCursorsAndResultsAreBound(t *testing.T, m *market) {
	user, c := m.customer(t, "1")
	_, stranger := m.customer(t, "1")
	otherKey := m.keyOf(t, user)
	first := overMCP(c, "shop.reagents.by-cursor", args{"limit": 2})
	cursor, result := first.Page.NextCursor, args{"result_id": first.Meta.ResultID}
	for _, call := range exits {
		c.wantFailure(call(stranger, "shop.reagents.by-cursor", args{"limit": 2, "cursor": cursor}), "cursor_invalid")
		c.wantFailure(call(c, "shop.reagents.by-cursor", args{"limit": 2, "cursor": "token-2"}), "cursor_invalid")
		c.wantFailure(call(c, "shop.reagents.by-page", args{"limit": 2, "cursor": cursor}), "cursor_mismatch")
		c.wantFailure(call(c, "shop.reagents.by-cursor", args{"limit": 3, "cursor": cursor}), "cursor_mismatch")
		if got := call(otherKey, "shop.reagents.by-cursor", args{"limit": 2, "cursor": cursor, "view": "compact"}); !strings.Contains(got.raw, "Reagent 2") {
			t.Errorf("the account's other key, in another view: %s", got.raw)
		}
	}
	c.wantFailure(stranger.tool("read_more", result), "result_not_found")
	c.wantFailure(otherKey.tool("read_more", result), "result_not_found")
	c.wantFailure(stranger.get("results/"+first.RequestID), "result_not_found")
	c.wantFailure(stranger.get("calls/"+first.RequestID), "result_not_found")
	stranger.wantBalance("1")
}

func testViewsAndFields(t *testing.T, m *market) {
	_, c := m.customer(t, "1")
	first := overMCP(c, "shop.reagents.by-offset", args{"limit": 1, "offset": 24, "fields": []string{"supplier.name", "colour"}})
	if got := joined(first.Data.Items); got != `{"supplier":{"name":"Shop"}}` || !strings.HasSuffix(first.text, "\n\n"+got+"\n") ||
		len(first.Warnings) != 1 || !strings.Contains(first.Warnings[0], "colour") {
		t.Errorf("fields: %s", first.raw)
	}
	const standard = `{"id":9007199254741017,"name":"Reagent 24","hazard":null,"supplier":{"name":"Shop","phone":""}}`
	for view, want := range map[string]string{
		"compact":  `{"id":9007199254741017,"name":"Reagent 24","supplier":{"name":"Shop"}}`,
		"standard": standard,
		"full":     standard + `{"total":25,"has_more":false}`,
	} {
		for _, got := range []envelope{c.tool("read_more", args{"result_id": first.Meta.ResultID, "view": view}), c.get("results/" + first.Meta.ResultID + "?view=" + view)} {
			if joined(got.Data.Items)+string(got.Data.Ext) != want || got.Meta.Billing.Amount != "0" {
				t.Errorf("%s: %s", view, got.raw)
			}
		}
	}
	c.wantBalance("0.999")
}

// readWhole follows a cut result to its end, reading each piece as the next of the callers.
func readWhole(t *testing.T, piece envelope, callers ...caller) {
	t.Helper()
	var whole strings.Builder
	for i := 0; ; i++ {
		text := piece.Data.Text
		if piece.Cut == nil || len(text) > 20_000 || strings.ContainsRune(text, utf8.RuneError) || !strings.HasSuffix(piece.text, "\n\n"+text) {
			t.Fatalf("piece %d has %d bytes: %.400s", i, len(text), piece.raw)
		}
		if whole.WriteString(text); piece.Cut.NextOffset == nil {
			break
		}
		if !strings.Contains(piece.text, fmt.Sprintf(`read_more {"result_id":%q,"offset":%d}`, piece.Meta.ResultID, *piece.Cut.NextOffset)) {
			t.Errorf("piece %d does not say how to go on: %.400s", i, piece.text)
		}
		piece = callers[i%len(callers)].tool("read_more", args{"result_id": piece.Meta.ResultID, "offset": *piece.Cut.NextOffset})
	}
	if want := strings.Join(shop.Sheets(), "\n") + "\n"; whole.String() != want || len(want) < 300<<10 {
		t.Errorf("got %d bytes that differ from the %d that were sent", whole.Len(), len(want))
	}
}

func TestResultsAndCursorsSurviveAKill(t *testing.T) {
	t.Parallel()
	m := startMarket(t, "")
	_, c := m.customer(t, "1")
	once := args{"idempotency_key": "sheets"}
	first, page := overMCP(c, "shop.sheets", once), overMCP(c, "shop.reagents.by-last", nil)
	readWhole(t, first, c)
	inside := strings.Index(first.Data.Text, "避") + 1
	c.wantFailure(c.tool("read_more", args{"result_id": first.Meta.ResultID, "offset": inside}), "invalid_params")

	m.Restart(t)
	readWhole(t, first, c)
	if got := overHTTP(c, "shop.sheets", once); !got.Meta.Replayed || joined(got.Data.Items) != strings.Join(shop.Sheets(), "") || m.shop.Hits("/v2/sheets") != 1 {
		t.Errorf("the repeat over HTTP: %.400s", got.raw)
	}
	if got := overMCP(c, "shop.reagents.by-last", args{"cursor": page.Page.NextCursor}); !strings.Contains(got.raw, "Reagent 10") {
		t.Errorf("the next page: %s", got.raw)
	}
	c.wantBalance("0.97")
}

func TestResultsAndCursorsServeOnAnotherNode(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(shop.New())
	t.Cleanup(server.Close)
	options := gateway.Options{Extra: "store postgres " + testenv.Postgres(t).URL + "\n" + shopBlock(t, "shop", server.URL)}
	a := gateway.Start(t, options)
	here, there := caller{t, a.URL, a.Key}, caller{t, gateway.Start(t, options).URL, a.Key}

	once := args{"idempotency_key": "sheets"}
	first := overMCP(here, "shop.sheets", once)
	readWhole(t, first, there, here)
	if got := overMCP(there, "shop.sheets", once); !got.Meta.Replayed || got.RequestID != first.RequestID {
		t.Errorf("the repeat: %.400s", got.raw)
	}
	cursor := overMCP(here, "shop.reagents.by-link", nil).Page.NextCursor
	if got := overHTTP(there, "shop.reagents.by-link", args{"cursor": cursor}); !strings.Contains(got.raw, "Reagent 10") {
		t.Errorf("the next page: %s", got.raw)
	}
	if usage := there.get("account?what=usage"); usage.Data.Amount != "0.03" {
		t.Errorf("usage: %s", usage.raw)
	}
	a.Command(t, "audit")
}

func TestExpiryAndAllowances(t *testing.T) {
	t.Parallel()
	m := startMarket(t, "billing {\nreply_lifetime 1s\n}\ncatalog {\nfailed_calls_per_day 2\n}\n")
	_, c := m.customer(t, "1")
	first := overMCP(c, "shop.reagents.by-page", nil)
	testenv.Eventually(t, "the result expires", func() bool {
		time.Sleep(200 * time.Millisecond) // to stay within the key's rate
		return c.get("results/"+first.RequestID).status != http.StatusOK
	})
	c.wantFailure(c.tool("read_more", args{"result_id": first.RequestID}), "result_expired")
	c.wantFailure(overMCP(c, "shop.reagents.by-page", args{"cursor": first.Page.NextCursor}), "cursor_expired")

	for range 2 {
		c.wantFailure(overMCP(c, "shop.reagents.get", args{"id": 404}), "not_found")
	}
	refused := overHTTP(c, "shop.reagents.get", args{"id": 404})
	if c.wantFailure(refused, "uncharged_cost_limit"); refused.RetryAfterSeconds == 0 || m.shop.Hits("/v2/reagents/404") != 2 {
		t.Errorf("got %s", refused.raw)
	}
}
