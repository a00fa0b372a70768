package cache

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func inBubble(t *testing.T, test func(*testing.T, *Cache)) {
	synctest.Test(t, func(t *testing.T) {
		c, err := New(1 << 20)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		test(t, c)
	})
}

func TestDoMergesAndKeeps(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Cache) {
		var loads, fresh atomic.Int32
		get := func() {
			value, cached, err := Do(t.Context(), c, "k", func(context.Context) (Entry[string], error) {
				loads.Add(1)
				time.Sleep(time.Second)
				return Entry[string]{Value: "v", Bytes: 1, TTL: time.Minute}, nil
			})
			if value != "v" || err != nil {
				t.Errorf("got %q, %v", value, err)
			}
			if !cached {
				fresh.Add(1)
			}
		}
		var group sync.WaitGroup
		for range 200 {
			group.Go(get)
		}
		group.Wait()
		if get(); loads.Load() != 1 || fresh.Load() != 1 {
			t.Errorf("%d loads, %d not cached", loads.Load(), fresh.Load())
		}
		time.Sleep(2 * time.Minute)
		if get(); loads.Load() != 2 {
			t.Error("an expired entry was served")
		}
	})
}

func TestALoadLastsWhileAnyoneWaits(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Cache) {
		var cancelled atomic.Bool
		wait := func(d time.Duration) {
			ctx, cancel := context.WithTimeout(t.Context(), d)
			defer cancel()
			_, _, _ = Do(ctx, c, "k", func(ctx context.Context) (Entry[int], error) {
				<-ctx.Done()
				cancelled.Store(true)
				return Entry[int]{}, ctx.Err()
			})
		}
		go wait(time.Second)
		synctest.Wait()
		go wait(time.Minute)
		if time.Sleep(30 * time.Second); cancelled.Load() {
			t.Error("the first caller's leaving cancelled the load")
		}
		if time.Sleep(time.Minute); !cancelled.Load() {
			t.Error("the load outlived its last caller")
		}
	})
}

func TestFailuresAreNotKept(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Cache) {
		_, _, err := Do(t.Context(), c, "k", func(context.Context) (Entry[int], error) { panic("broken") })
		if err == nil || !strings.Contains(err.Error(), "broken") {
			t.Errorf("a panic gave %v", err)
		}
		_, _, err = Do(t.Context(), c, "k", func(context.Context) (Entry[int], error) {
			return Entry[int]{Value: 1, TTL: time.Hour}, errors.New("down")
		})
		if _, kept := Get[int](c, "k"); err == nil || kept {
			t.Errorf("kept %v after %v", kept, err)
		}
	})
}
