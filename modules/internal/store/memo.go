package store

import (
	"context"
	"time"

	"github.com/dgraph-io/ristretto/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	maxMemos = 50_000
	// A node trusts its memos for memoTrust after it last saw the revision, so
	// a change reaches it within that time even when the database is away.
	revisionPoll = 400 * time.Millisecond
	memoTrust    = 1800 * time.Millisecond
	loadTimeout  = 5 * time.Second
)

// Memo caches small reads, such as who a key belongs to, until any transaction calls Revise.
type Memo[V any] struct {
	db     *DB
	prefix string
}

// An entry names the epoch from before it was read. So a Revise beats a read
// or a Set that is still in flight.
type memoEntry struct {
	epoch int64
	key   string
	value any
}

// NewMemo returns the memo of that name. It holds nothing that needs closing.
func NewMemo[V any](db *DB, name string) *Memo[V] {
	return &Memo[V]{db: db, prefix: name + "\x00"}
}

// Get returns the value for key, from load if it is not cached. Errors are not
// cached. The value is shared, and must not be changed.
func (m *Memo[V]) Get(ctx context.Context, key string, load func(context.Context) (V, error)) (V, error) {
	key = m.prefix + key
	// Trust first: the watcher advances the epoch before it extends the trust.
	trusted := m.db.Reachable()
	epoch := m.db.epoch.Load()
	if entry, ok := m.db.memos.Get(key); ok && trusted && entry.epoch == epoch && entry.key == key {
		return entry.value.(V), nil
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	value, err := load(ctx)
	if err == nil {
		m.db.memos.Set(key, memoEntry{epoch: epoch, key: key, value: value}, 1)
	}
	return value, err
}

// Reachable reports whether the database answered within the last two seconds. SQLite always does.
func (db *DB) Reachable() bool {
	if !db.Shared() {
		return true
	}
	until := db.trustedUntil.Load()
	return until != nil && time.Until(*until) > 0
}

func (db *DB) startMemos() (err error) {
	db.memos, err = ristretto.NewCache(&ristretto.Config[string, memoEntry]{
		NumCounters: 10 * maxMemos, MaxCost: maxMemos, BufferItems: 64, IgnoreInternalCost: true,
	})
	if err == nil {
		db.closers = append(db.closers, func() error { db.memos.Close(); return nil })
	}
	return err
}

// watchRevisions polls on a connection of its own, which a busy pool cannot starve.
func (db *DB) watchRevisions(config *pgx.ConnConfig) {
	conn := stdlib.OpenDB(*config)
	ctx, stop := context.WithCancel(context.Background())
	seen := int64(-1)
	poll := func() {
		until := time.Now().Add(memoTrust)
		ctx, cancel := context.WithDeadline(ctx, until)
		defer cancel()
		var revision int64
		if conn.QueryRowContext(ctx, `SELECT value FROM revision`).Scan(&revision) != nil {
			seen = -1 // the database that comes back may be a restored one
			return
		}
		if revision != seen {
			seen = revision
			db.epoch.Add(1)
		}
		db.trustedUntil.Store(&until)
	}
	poll()

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(revisionPoll); ; poll() {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
	}()
	db.closers = append(db.closers, func() error {
		stop()
		<-stopped
		return conn.Close()
	})
}
