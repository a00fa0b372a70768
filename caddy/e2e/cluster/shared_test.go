package cluster

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/caddy/internal/oauthflow"
	"github.com/scirouter/scirouter/caddy/internal/traffic"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/shop"
)

// spread is the time within which a change is promised to reach every node.
const spread = 2 * time.Second

func (c *cluster) testOAuth(t *testing.T) {
	wantStatus := func(node int, token string, want int) {
		t.Helper()
		if reply := c.mcp(node, "/mcp", token).Request(t, "tools/list"); reply.Status != want {
			t.Errorf("node %d: HTTP %d, want %d: %.300s", node%3, reply.Status, want, reply.Body)
		}
	}
	app := oauthflow.Register(t, http.DefaultClient, c.node(0).URL)
	user := oauthflow.SignIn(t, http.DefaultClient, c.node(1).URL, "owner", c.node(1).Password)
	attempt := app.Begin(c.publicURL + "/mcp")
	form := oauthflow.Fields(user.Open(t, attempt.URL(c.node(2).URL)).Body)
	form.Set("decision", "approve")
	callback := oauthflow.PostForm(t, user.HTTP, attempt.URL(c.node(3).URL), form).Location(t)
	tokens := app.Token(t, c.node(4).URL, attempt.CodeForm(callback)).Must(t)
	wantStatus(5, tokens.Access, http.StatusOK)
	tokens = app.Refresh(t, c.node(6).URL, tokens.Refresh).Must(t)
	for node := range c.nodes {
		wantStatus(node, tokens.Access, http.StatusOK)
	}
	app.Revoke(t, c.node(7).URL, tokens.Refresh)
	time.Sleep(spread)
	for node := range c.nodes {
		wantStatus(node, tokens.Access, http.StatusUnauthorized)
	}
}

func (c *cluster) testIdempotency(t *testing.T) {
	key := c.node(0).Customer(t, "repeater", "1")
	script := c.model.On("once", model.Turn{Delay: 300 * time.Millisecond})
	results := c.together(9, func(node *gateway.Gateway) traffic.Result {
		return traffic.Call(node, key, "once", "Idempotency-Key", "order-1")
	})
	replayed := 0
	for _, r := range results {
		if r.Want(t, http.StatusOK, traffic.Served).RequestID != results[0].RequestID {
			t.Errorf("two replies: %s and %s", r.Body, results[0].Body)
		}
		if r.Header.Get("Idempotent-Replayed") == "true" {
			replayed++
		}
	}
	if script.Count() != 1 || replayed != 8 {
		t.Errorf("the provider had %d calls, and %d replies were replays", script.Count(), replayed)
	}
	c.wantBalance(t, "repeater", 1_000_000-traffic.Cost)
}

func (c *cluster) testCursorsAndResults(t *testing.T) {
	key := c.node(0).Customer(t, "reader", "1")
	call := func(node int, tool string, args mcpcall.Args) gjson.Result {
		t.Helper()
		reply := c.mcp(node, "/catalog/mcp", key).Call(t, tool, args)
		if reply.IsError || reply.Structured == nil {
			t.Fatalf("%s on node %d: %.500s", tool, node, reply.Body)
		}
		return gjson.ParseBytes(reply.Structured)
	}
	args, items := mcpcall.Args{"capability": "shop.reagents.by-cursor", "limit": 10}, int64(0)
	for node := range c.nodes {
		page := call(node, "call", args)
		if first := page.Get("data.items.0.id").Int(); first != shop.FirstID+items {
			t.Errorf("node %d began at %d, after %d items", node, first, items)
		}
		items, args["cursor"] = items+page.Get("data.items.#").Int(), page.Get("page.next_cursor").Str
	}
	if items != shop.Reagents {
		t.Errorf("three pages held %d items", items)
	}

	first := call(0, "call", mcpcall.Args{"capability": "shop.sheets"})
	more := mcpcall.Args{"result_id": first.Get("meta.result_id").Str, "offset": first.Get("cut.next_offset").Int()}
	want := call(0, "read_more", more).Get("data").Raw
	for _, node := range []int{1, 2} {
		if got := call(node, "read_more", more).Get("data").Raw; got != want || len(got) < 100 {
			t.Errorf("node %d read %.200s, want %.200s", node, got, want)
		}
	}
}

// The window is an hour, so that a slow machine cannot slide into the next one.
func (c *cluster) testToolRate(t *testing.T) {
	key := c.node(0).KeyWith(t, gateway.Fields{"tool_rate": "120/1h"}).Key
	for i := range 3 * 120 {
		reply := c.mcp(i, "/catalog/mcp", key).Call(t, "account", mcpcall.Args{})
		if limited := strings.Contains(string(reply.Body), "rate_limited"); limited != (i >= 120) || reply.IsError != limited {
			t.Fatalf("call %d: %s", i+1, reply.Body)
		}
	}
}

func (c *cluster) testBurst(t *testing.T) {
	key := c.node(0).Customer(t, "burster", "0.005") // ten calls
	script, served := c.model.On("burst", model.Turn{}), 0
	for _, r := range c.together(150, func(node *gateway.Gateway) traffic.Result { return traffic.Call(node, key, "burst") }) {
		if r.Outcome == traffic.Served {
			served++
		} else {
			r.Want(t, http.StatusPaymentRequired, "insufficient_quota")
		}
	}
	if served != 10 || script.Count() != 10 {
		t.Errorf("%d calls were served, and %d reached the provider", served, script.Count())
	}
	c.wantBalance(t, "burster", 0)
}

// testChanges lets every node learn two keys, and changes both on one node after meanwhile has run.
func (c *cluster) testChanges(t *testing.T, meanwhile func()) {
	team, first := "team-"+strings.ToLower(rand.Text()), c.node(0)
	first.Action(t, "team/create", gateway.Fields{"name": team}, nil)
	doomed, bound := first.KeyWith(t, gateway.Fields{}), first.KeyWith(t, gateway.Fields{"team": team})
	search := func(node int) mcpcall.Reply {
		return c.mcp(node, "/mcp", bound.Key).Call(t, "web_search", mcpcall.Args{"query": "seals"})
	}
	for i, node := range c.nodes {
		traffic.Call(node, doomed.Key, "hello").Want(t, http.StatusOK, traffic.Served)
		if reply := search(i); reply.IsError || reply.Structured == nil {
			t.Fatalf("node %d, before the change: %s", i, reply.Body)
		}
	}
	meanwhile()
	first.Action(t, "key/revoke", gateway.Fields{"id": doomed.ID}, nil)
	first.Action(t, "team/set", gateway.Fields{"name": team, "retrieval": "off"}, nil)
	time.Sleep(spread)
	for i, node := range c.nodes {
		traffic.Call(node, doomed.Key, "hello").Want(t, http.StatusUnauthorized, "invalid_api_key")
		if reply := search(i); !reply.IsError || !strings.Contains(reply.Text, "Team policy") {
			t.Errorf("node %d, after the change: %.300s", i, reply.Body)
		}
	}
}
