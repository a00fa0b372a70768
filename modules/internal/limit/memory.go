package limit

import (
	"context"
	"maps"
	"sync"
	"time"
)

const sweepEvery = time.Minute

// Memory is a Limiter for one node. It keeps a bucket only while it has calls in its window.
type Memory struct {
	start time.Time // times are kept as spans since this, on the monotonic clock

	mu        sync.Mutex
	windows   map[string]*window
	taken     map[string]int
	lastSweep time.Duration
}

type window struct {
	calls       []time.Duration // oldest first
	pausedUntil time.Duration
	emptyAt     time.Duration
}

// NewMemory returns an empty limiter.
func NewMemory() *Memory {
	return &Memory{start: time.Now(), windows: map[string]*window{}, taken: map[string]int{}}
}

// Take implements Limiter.
func (m *Memory) Take(_ context.Context, buckets ...Bucket) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.sweep()
	var wait time.Duration
	for _, bucket := range buckets {
		if w := m.windows[bucket.Key]; w != nil {
			wait = max(wait, w.wait(now, bucket.Rate))
		}
	}
	if wait == 0 {
		m.count(now, buckets)
	}
	return wait
}

// record counts a call that was admitted elsewhere.
func (m *Memory) record(buckets []Bucket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count(m.sweep(), buckets)
}

func (m *Memory) count(now time.Duration, buckets []Bucket) {
	for _, bucket := range buckets {
		if !bucket.Rate.IsZero() {
			w := m.window(bucket.Key)
			w.forget(now - bucket.Rate.Window)
			w.calls = append(w.calls, now)
			w.emptyAt = max(w.emptyAt, now+bucket.Rate.Window)
		}
	}
}

func (w *window) wait(now time.Duration, rate Rate) time.Duration {
	until := w.pausedUntil
	if !rate.IsZero() && len(w.calls) >= rate.Count {
		until = max(until, w.calls[len(w.calls)-rate.Count]+rate.Window)
	}
	return max(0, until-now)
}

func (w *window) forget(before time.Duration) {
	for len(w.calls) > 0 && w.calls[0] <= before {
		w.calls = w.calls[1:]
	}
}

func (m *Memory) window(key string) *window {
	w := m.windows[key]
	if w == nil {
		w = &window{}
		m.windows[key] = w
	}
	return w
}

// sweep drops idle buckets now and then, and returns the time.
func (m *Memory) sweep() time.Duration {
	now := time.Since(m.start)
	if now-m.lastSweep >= sweepEvery {
		m.lastSweep = now
		maps.DeleteFunc(m.windows, func(_ string, w *window) bool { return w.emptyAt <= now })
	}
	return now
}

// Pause implements Limiter.
func (m *Memory) Pause(_ context.Context, key string, d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	until := m.sweep() + d
	w := m.window(key)
	w.pausedUntil = max(w.pausedUntil, until)
	w.emptyAt = max(w.emptyAt, until)
}

// Acquire implements Limiter. Places die with the node, so they need no lifetime.
func (m *Memory) Acquire(_ context.Context, key string, slots int, _ time.Duration) (func(), bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.taken[key] >= slots {
		return nil, false
	}
	m.taken[key]++
	return sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.taken[key]--; m.taken[key] == 0 {
			delete(m.taken, key)
		}
	}), true
}
