package limit

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scirouter/scirouter/fixtures/testenv"
)

func TestParseRate(t *testing.T) {
	for text, want := range map[string]string{
		"120/1m": "120/1m", "10/s": "10/1s", " 30 / 1H ": "30/1h", "５／１ｍ": "5/1m", "1000/d": "1000/1d", "1/3s": "1/3s", "2/90s": "2/1m30s",
		"": "", "10": "", "0/1s": "", "-1/1s": "", "5/0s": "", "5/1": "", "5/32d": "", "1.5/1s": "", "5/999999d": "",
	} {
		if rate, err := ParseRate(text); rate.String() != want || (err == nil) != (want != "") {
			t.Errorf("ParseRate(%q) = %q, %v; want %q", text, rate, err, want)
		}
	}
}

func TestMemoryWindowIsExact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, limiter := rand.New(rand.NewPCG(1, 2)), NewMemory()
		bucket := Bucket{"k", Rate{5, time.Minute}}
		var admitted []time.Time
		for range 5000 {
			time.Sleep(time.Duration(random.IntN(15)) * time.Second)
			var want time.Duration
			if len(admitted) >= 5 {
				want = max(0, time.Until(admitted[len(admitted)-5].Add(time.Minute)))
			}
			if got := limiter.Take(t.Context(), bucket); got != want {
				t.Fatalf("wait %s, want %s", got, want)
			} else if got == 0 {
				admitted = append(admitted, time.Now())
			}
		}
		time.Sleep(2 * time.Minute)
		if limiter.Take(t.Context()); len(limiter.windows) != 0 {
			t.Error("an idle bucket was kept")
		}
	})
}

func newRedis(t *testing.T, url string, onChange func(error)) *Redis {
	limiter, err := NewRedis(url, onChange)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = limiter.Close() })
	return limiter
}

func TestLimiters(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		limiter := NewMemory()
		testLimiter(t, limiter, limiter)
	})
	t.Run("redis", func(t *testing.T) {
		url, fail := testenv.Redis(t).URL, func(err error) { t.Errorf("Redis went away: %v", err) }
		testLimiter(t, newRedis(t, url, fail), newRedis(t, url, fail))
	})
}

// testLimiter expects two limiters that share their counts.
func testLimiter(t *testing.T, one, other Limiter) {
	ctx := t.Context()
	narrow, wide := Bucket{"narrow", Rate{10, time.Hour}}, Bucket{"wide", Rate{11, time.Hour}}
	var admitted atomic.Int32
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() {
			if []Limiter{one, other}[i%2].Take(ctx, wide, narrow) == 0 {
				admitted.Add(1)
			}
		})
	}
	if group.Wait(); admitted.Load() != 10 {
		t.Errorf("admitted %d of a burst, want 10", admitted.Load())
	}
	if one.Take(ctx, wide) != 0 {
		t.Error("refused calls used up the other bucket")
	}
	if wait := other.Take(ctx, wide); wait < 55*time.Minute || wait > time.Hour+time.Second {
		t.Errorf("wait %s, want about an hour", wait)
	}

	brief := Bucket{"brief", Rate{1, 50 * time.Millisecond}}
	for range 3 {
		testenv.Eventually(t, "the window has moved on", func() bool { return one.Take(ctx, brief) == 0 })
	}

	one.Pause(ctx, "paused", time.Hour)
	one.Pause(ctx, "paused", time.Millisecond)
	if other.Take(ctx, Bucket{Key: "paused"}) < 55*time.Minute {
		t.Error("a shorter pause replaced a longer one")
	}

	release, _ := one.Acquire(ctx, "places", 1, time.Hour)
	if _, ok := other.Acquire(ctx, "places", 1, time.Hour); ok {
		t.Error("two took one place")
	}
	release()
	if _, ok := other.Acquire(ctx, "places", 1, time.Hour); !ok {
		t.Error("a released place is not free")
	}
	release()
	if _, ok := one.Acquire(ctx, "places", 1, time.Hour); ok {
		t.Error("a second release freed another's place")
	}
}

func TestRedisOutageKeepsTheNodesOwnCount(t *testing.T) {
	server := testenv.Redis(t)
	var changes []error
	limiter := newRedis(t, server.URL, func(err error) { changes = append(changes, err) })
	bucket := Bucket{"k", Rate{2, time.Hour}}
	limiter.Take(t.Context(), bucket)
	server.Stop()
	if limiter.Take(t.Context(), bucket) != 0 || limiter.Take(t.Context(), bucket) == 0 {
		t.Error("want one more call admitted, then none")
	}
	server.Start(t)
	testenv.Eventually(t, "Redis is used again", func() bool {
		limiter.Take(t.Context(), Bucket{Key: "probe"})
		return len(changes) == 2
	})
	if changes[0] == nil || changes[1] != nil {
		t.Errorf("reported %v", changes)
	}
}

func TestRedisFreesADeadNodesPlace(t *testing.T) {
	url := testenv.Redis(t).URL
	newRedis(t, url, func(error) {}).Acquire(t.Context(), "places", 1, 50*time.Millisecond)
	survivor := newRedis(t, url, func(err error) { t.Errorf("Redis went away: %v", err) })
	testenv.Eventually(t, "the place is free", func() bool {
		_, ok := survivor.Acquire(t.Context(), "places", 1, time.Hour)
		return ok
	})
}

func BenchmarkMemoryTake(b *testing.B) {
	limiter, bucket := NewMemory(), Bucket{"k", Rate{maxCount, time.Second}}
	b.ReportAllocs()
	for b.Loop() {
		limiter.Take(b.Context(), bucket)
	}
}
