// Package cluster runs three nodes on real PostgreSQL and Redis servers.
package cluster

import (
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/caddy/internal/traffic"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/shop"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

type cluster struct {
	nodes           []*gateway.Gateway
	publicURL       string
	postgres, redis *testenv.Server
	model           *model.Server
	shop            *shop.Shop
}

// start launches all nodes at once on an empty database, so they race to migrate it.
func start(t testing.TB, nodes int, extra string, postgresSettings ...string) *cluster {
	t.Helper()
	c := &cluster{postgres: testenv.Postgres(t, postgresSettings...), redis: testenv.Redis(t), model: model.New(), shop: shop.New()}
	provider, vendor := httptest.NewServer(c.model), httptest.NewServer(c.shop)
	t.Cleanup(provider.Close)
	t.Cleanup(vendor.Close)
	api, err := shop.Caddyfile("shop", t.TempDir(), vendor.URL)
	if err != nil {
		t.Fatal(err)
	}
	options := gateway.Options{Upstream: provider.URL + "/v1", Key: "sk-sci-" + rand.Text(), Password: rand.Text()}
	for range nodes {
		c.nodes = append(c.nodes, gateway.New(t, options))
	}
	c.publicURL = c.nodes[0].URL
	var waits []func()
	for _, node := range c.nodes {
		node.Options.Extra = fmt.Sprintf("public_url %s\nstore postgres %s\nlimits redis %s\n", c.publicURL, c.postgres.URL, c.redis.URL) +
			traffic.Model + api + extra
		waits = append(waits, node.Launch(t, node.Cmd(t, "run")))
	}
	for _, wait := range waits {
		wait()
	}
	return c
}

// node deals out the nodes in turn, as a load balancer would.
func (c *cluster) node(i int) *gateway.Gateway { return c.nodes[i%len(c.nodes)] }

func (c *cluster) mcp(i int, path, key string) mcpcall.Client {
	return mcpcall.Client{URL: c.node(i).URL + path, Key: key}
}

// together makes n calls at one moment, over all nodes.
func (c *cluster) together(n int, call func(node *gateway.Gateway) traffic.Result) []traffic.Result {
	results, begin := make([]traffic.Result, n), make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			<-begin
			results[i] = call(c.node(i))
		})
	}
	close(begin)
	calls.Wait()
	return results
}

func (c *cluster) wantBalance(t *testing.T, user string, want int64) {
	t.Helper()
	var usage struct {
		Balance int64 `json:"balance_quota"`
		Held    int64 `json:"held_quota"`
	}
	c.node(2).Action(t, "usage", gateway.Fields{"user": user}, &usage)
	if usage.Balance != want || usage.Held != 0 {
		t.Errorf("%s has %+v, want a balance of %d and nothing held", user, usage, want)
	}
}

func logged(nodes []*gateway.Gateway, text string) (count int) {
	for _, node := range nodes {
		count += strings.Count(node.Logs(), text)
	}
	return count
}

func TestThreeNodes(t *testing.T) {
	c := start(t, 3, "")
	t.Run("OAuthAcrossNodes", c.testOAuth)
	t.Run("OneIdempotencyKey", c.testIdempotency)
	t.Run("CursorsAndResults", c.testCursorsAndResults)
	t.Run("OneToolRate", c.testToolRate)
	t.Run("BurstWithinTheBalance", c.testBurst)
	t.Run("ChangesReachEveryNode", func(t *testing.T) { c.testChanges(t, func() {}) })
	t.Run("ChangesAfterADatabaseRestart", func(t *testing.T) {
		c.testChanges(t, func() {
			c.postgres.Stop()
			c.postgres.Start(t)
			c.awaitDatabase(t, c.nodes)
		})
	})
	c.node(1).Command(t, "audit")
}
