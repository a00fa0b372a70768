// Package cache keeps results in memory, bounded in bytes, and merges simultaneous identical loads.
// An entry may be dropped at any time, so it is never the only copy of anything.
package cache

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/dgraph-io/ristretto/v2"

	"github.com/scirouter/scirouter/modules/internal/metrics"
)

// Cache is shared by all its users, who keep apart by starting their keys with their own name.
type Cache struct {
	entries *ristretto.Cache[string, stored]
	loading sync.WaitGroup

	mu      sync.Mutex
	flights map[string]*flight
}

// ristretto knows a key only by its hash.
type stored struct {
	key   string
	value any
}

// Entry is a value with its rough size and its lifetime. With no lifetime it is not kept.
type Entry[V any] struct {
	Value V
	Bytes int64
	TTL   time.Duration
}

// flight is a load in progress. It is cancelled when its last waiter has left.
type flight struct {
	waiters int
	cancel  context.CancelFunc
	done    chan struct{}
	value   any
	err     error
}

// New returns a cache of at most maxBytes.
func New(maxBytes int64) (*Cache, error) {
	const typicalEntry = 4 << 10
	entries, err := ristretto.NewCache(&ristretto.Config[string, stored]{
		NumCounters: max(1000, 10*maxBytes/typicalEntry), MaxCost: maxBytes, BufferItems: 64,
	})
	if err != nil {
		return nil, err
	}
	return &Cache{entries: entries, flights: map[string]*flight{}}, nil
}

// Close frees the cache once abandoned loads have ended. Nothing else may be using it.
func (c *Cache) Close() {
	c.loading.Wait()
	c.entries.Close()
}

// Get returns the value kept under key. It is shared, and must not be changed.
func Get[V any](c *Cache, key string) (V, bool) {
	entry, _ := c.entries.Get(key)
	value, ok := entry.value.(V)
	if !ok || entry.key != key {
		return *new(V), false
	}
	return value, true
}

// Set offers an entry to the cache. If it is taken, the next Get sees it.
func Set[V any](c *Cache, key string, entry Entry[V]) {
	if entry.TTL > 0 && c.entries.SetWithTTL(key, stored{key, entry.Value}, entry.Bytes+int64(len(key)), entry.TTL) {
		c.entries.Wait()
	}
}

// Do returns the value kept under key, or else runs load once for all who ask
// meanwhile. Errors are not kept. load gets the first caller's context values
// but not its deadline, and is cancelled only when every caller has left.
// cached is false for the caller that started the load.
func Do[V any](ctx context.Context, c *Cache, key string, load func(context.Context) (Entry[V], error)) (value V, cached bool, err error) {
	defer func() {
		if cached {
			metrics.FetchHits.Inc()
		} else {
			metrics.FetchMisses.Inc()
		}
	}()
	if value, ok := Get[V](c, key); ok {
		return value, true, nil
	}
	c.mu.Lock()
	f, joined := c.flights[key]
	if !joined {
		// A flight may have landed since the first look.
		if value, ok := Get[V](c, key); ok {
			c.mu.Unlock()
			return value, true, nil
		}
		f = c.start(ctx, key, func(ctx context.Context) (any, error) {
			entry, err := load(ctx)
			if err == nil {
				Set(c, key, entry)
			}
			return entry.Value, err
		})
	}
	f.waiters++
	c.mu.Unlock()
	defer c.leave(key, f)

	select {
	case <-f.done:
		value, _ = f.value.(V)
		return value, joined && f.err == nil, f.err
	case <-ctx.Done():
		return value, false, ctx.Err()
	}
}

func (c *Cache) start(ctx context.Context, key string, load func(context.Context) (any, error)) *flight {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f := &flight{cancel: cancel, done: make(chan struct{})}
	c.flights[key] = f
	c.loading.Go(func() {
		defer func() {
			// No HTTP server is above this goroutine to keep a panic from ending the process.
			if cause := recover(); cause != nil {
				f.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			c.mu.Lock()
			c.forget(key, f)
			c.mu.Unlock()
			close(f.done)
		}()
		f.value, f.err = load(ctx)
	})
	return f
}

func (c *Cache) leave(key string, f *flight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.waiters--; f.waiters == 0 {
		f.cancel()
		c.forget(key, f)
	}
}

func (c *Cache) forget(key string, f *flight) {
	if c.flights[key] == f {
		delete(c.flights, key)
	}
}
