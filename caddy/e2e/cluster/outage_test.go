package cluster

import (
	"net/http"
	"testing"
	"time"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/traffic"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func (c *cluster) awaitDatabase(t *testing.T, nodes []*gateway.Gateway) {
	t.Helper()
	time.Sleep(spread) // until then a node may try a connection that the old server cut
	for _, node := range nodes {
		testenv.Eventually(t, "a node serves again", func() bool {
			return traffic.Call(node, node.Key, "hello").Outcome == traffic.Served &&
				node.Do(t, http.MethodGet, "/healthz", "", "").Status == http.StatusOK
		})
	}
}

func TestOutagesUnderLoad(t *testing.T) {
	c := start(t, 3, "billing {\nhold_lifetime 3s\n}\n")
	key, survivors, victim := c.node(0).Customer(t, "steady", "1000"), c.nodes[:2], c.node(2)
	steady, doomed := traffic.Start(t, key, survivors...), traffic.Start(t, key, victim)
	doomed.Await(t, 20, traffic.Served)

	t.Log("a node dies with a call in flight")
	stuck := c.model.On("stuck", model.Turn{Hold: make(chan struct{})})
	go traffic.Call(victim, key, "stuck")
	testenv.Eventually(t, "the call is in flight", func() bool { return stuck.Count() == 1 })
	victim.Kill()
	doomed.Stop()
	testenv.Eventually(t, "its hold is written off", func() bool { return logged(survivors, "a hold expired and is written off") > 0 })
	steady.Await(t, 20, traffic.Served)
	steady.WantOnly(t, traffic.Served)

	t.Log("Redis goes away")
	scarce := c.node(0).KeyWith(t, gateway.Fields{"rate": "2/1h"}).Key
	c.redis.Stop()
	for _, node := range survivors {
		wantAdmitted(t, scarce, 2, node, node, node)
		if logged([]*gateway.Gateway{node}, "Redis is away") == 0 {
			t.Error("the log does not say that Redis is away")
		}
	}
	steady.Await(t, 20, traffic.Served)
	steady.WantOnly(t, traffic.Served)

	t.Log("PostgreSQL goes away too")
	c.postgres.Stop()
	time.Sleep(spread)
	unbilled := c.model.On("unbilled", model.Turn{})
	for _, node := range survivors {
		traffic.Call(node, key, "unbilled").Want(t, http.StatusServiceUnavailable, "store_unavailable")
		for _, path := range []string{"/v1/models", "/healthz"} {
			if reply := node.Do(t, http.MethodGet, path, key, ""); reply.Status != http.StatusServiceUnavailable {
				t.Errorf("%s: %+v", path, reply)
			}
		}
	}
	if unbilled.Count() > 0 {
		t.Error("a call reached the provider with no hold")
	}

	t.Log("all come back")
	c.postgres.Start(t)
	c.redis.Start(t)
	victim.Run(t)
	c.awaitDatabase(t, c.nodes)
	testenv.Eventually(t, "both nodes use Redis again", func() bool {
		return logged(survivors, "Redis is back") == logged(survivors, "Redis is away")
	})
	steady.Await(t, 20, traffic.Served)
	steady.Stop()
	wantAdmitted(t, c.node(0).KeyWith(t, gateway.Fields{"rate": "2/1h"}).Key, 2, c.nodes...)

	steady.WantOnly(t, traffic.Served, "store_unavailable", "charge_pending")
	db := traffic.Postgres(t, c.postgres.URL)
	traffic.CheckBooks(t, victim, db, doomed.Told())
	// Only the killed node's four callers and the stuck call may have reached the provider for nothing.
	if charges, sent := traffic.CheckBooks(t, victim, db, steady.Told()), c.model.Count(); charges >= sent || charges < sent-5 {
		t.Errorf("%d charges for %d calls to the provider", charges, sent)
	}
	victim.Command(t, "audit")
}

// wantAdmitted asks each node once, and wants all but the first n requests refused.
func wantAdmitted(t *testing.T, key string, n int, nodes ...*gateway.Gateway) {
	t.Helper()
	for i, node := range nodes {
		want := http.StatusOK
		if i >= n {
			want = http.StatusTooManyRequests
		}
		if reply := node.Do(t, http.MethodGet, "/v1/models", key, ""); reply.Status != want {
			t.Errorf("request %d: want HTTP %d, got %+v", i+1, want, reply)
		}
	}
}
