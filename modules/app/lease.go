package app

import (
	"errors"
	"sync"

	"github.com/caddyserver/caddy/v2"
)

// pool keeps the store, limiters and caches across reloads.
var pool = caddy.NewUsagePool()

// lease is one configuration's share of the pool. It lasts while the
// configuration or any of its requests does.
type lease struct {
	mu      sync.Mutex
	users   int
	entries []pooled
	onIdle  []func() // run whenever the last user has left
}

type pooled struct {
	key   string
	value caddy.Destructor
}

type destructor[T any] struct {
	value T
	close func() error
}

func (d *destructor[T]) Destruct() error { return d.close() }

// borrow returns the pool's value under key, which open makes if there is none.
func borrow[T any](l *lease, key string, open func() (value T, destroy func() error, err error)) (T, error) {
	entry, _, err := pool.LoadOrNew(key, func() (caddy.Destructor, error) {
		value, destroy, err := open()
		return &destructor[T]{value, destroy}, err
	})
	if err != nil {
		return *new(T), err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, pooled{key, entry.(caddy.Destructor)})
	return entry.(*destructor[T]).value, nil
}

var errClosed = errors.New("the configuration was replaced, and its state is closed")

// acquire also works after the last release: a request that was read just before
// a reload arrives here after it, and finds the state kept by the new configuration.
func (l *lease) acquire() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users == 0 {
		for i, entry := range l.entries {
			value, _, err := pool.LoadOrNew(entry.key, func() (caddy.Destructor, error) { return nil, errClosed })
			if err != nil {
				giveBack(l.entries[:i])
				return err
			}
			if value != entry.value {
				giveBack(l.entries[:i+1])
				return errClosed
			}
		}
	}
	l.users++
	return nil
}

func (l *lease) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users--; l.users == 0 {
		giveBack(l.entries)
		for _, tidy := range l.onIdle {
			tidy()
		}
	}
}

// AfterLastRequest has tidy called when this configuration is replaced and its
// requests have ended, perhaps more than once. Cleanup comes too early for closing
// idle connections: a request that outlasts it may open more. Call it in Provision.
func (a *App) AfterLastRequest(tidy func()) { a.lease.onIdle = append(a.lease.onIdle, tidy) }

func giveBack(entries []pooled) {
	for _, entry := range entries {
		if _, err := pool.Delete(entry.key); err != nil {
			processLog().Error(err.Error())
		}
	}
}
