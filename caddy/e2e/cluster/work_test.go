package cluster

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scirouter/scirouter/caddy/internal/traffic"
)

// BenchmarkSharedWork counts what one request asks of PostgreSQL and Redis, for docs/cluster.md.
func BenchmarkSharedWork(b *testing.B) {
	c := start(b, 1, "", "shared_preload_libraries=pg_stat_statements")
	node, db := c.node(0), traffic.Postgres(b, c.postgres.URL)
	if _, err := db.ExecContext(b.Context(), `CREATE EXTENSION pg_stat_statements`); err != nil {
		b.Fatal(err)
	}
	key := node.Customer(b, "counted", "1000")
	chat := func(headers ...string) bool {
		return traffic.Call(node, key, "hello", headers...).Outcome == traffic.Served
	}
	for _, kind := range []struct {
		name    string
		callers int
		request func() bool
	}{
		{"idle for 10ms", 1, func() bool { time.Sleep(10 * time.Millisecond); return true }},
		{"tools list", 1, func() bool { return c.mcp(0, "/mcp", key).Request(b, "tools/list").Status == http.StatusOK }},
		{"model call", 1, func() bool { return chat() }},
		{"model call", 64, func() bool { return chat() }},
		{"idempotent model call", 1, func() bool { return chat("Idempotency-Key", rand.Text()) }},
	} {
		b.Run(fmt.Sprintf("%s/callers=%d", kind.name, kind.callers), func(b *testing.B) {
			before := c.countWork(b, db)
			var made atomic.Int64
			var callers sync.WaitGroup
			for range kind.callers {
				callers.Go(func() {
					for made.Add(1) <= int64(b.N) {
						if !kind.request() {
							b.Error("a request failed")
						}
					}
				})
			}
			callers.Wait()
			for unit, after := range c.countWork(b, db) {
				b.ReportMetric((after-before[unit])/float64(b.N), unit)
			}
		})
	}
}

func (c *cluster) countWork(b *testing.B, db *sql.DB) map[string]float64 {
	var statements, commits, wal float64
	if err := db.QueryRowContext(b.Context(), `SELECT SUM(calls), SUM(calls) FILTER (WHERE query ILIKE 'commit'), SUM(wal_bytes)
		FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat_statements%'`).Scan(&statements, &commits, &wal); err != nil {
		b.Fatal(err)
	}
	options, err := redis.ParseURL(c.redis.URL)
	if err != nil {
		b.Fatal(err)
	}
	client := redis.NewClient(options)
	defer func() { _ = client.Close() }()
	var scripts float64
	for _, command := range []string{"cmdstat_eval", "cmdstat_evalsha"} {
		var calls int
		_, _ = fmt.Sscanf(client.InfoMap(b.Context(), "commandstats").Item("Commandstats", command), "calls=%d", &calls)
		scripts += float64(calls)
	}
	return map[string]float64{"statements/op": statements, "commits/op": commits, "WAL-B/op": wal, "redis-trips/op": scripts}
}
