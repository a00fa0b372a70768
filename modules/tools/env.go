package tools

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/scirouter/scirouter/modules/internal/cache"
	"github.com/scirouter/scirouter/modules/internal/toolhost"
)

// Env is what the gateway lends a tool.
type Env struct {
	// Name is the tool's own.
	Name string
	// Client reaches services that the operator named, through outbound_proxy if there is one.
	Client *http.Client
	// GuardedClient is for addresses that a caller chose. It refuses private and local ones.
	GuardedClient *http.Client
	Logger        *zap.Logger
	Locale        Locale
	// Contact is how services can reach the operator. It may be empty.
	Contact   string
	PublicURL string
	// Builtin serves the tools that ship with the gateway. Its type is internal, and may change.
	Builtin *toolhost.Host
}

// Cached returns the value that the tool keeps under key, or runs load once for
// all who ask meanwhile, and keeps the value for ttl. load also returns the
// value's rough size in bytes. Errors are not kept. The value is shared between
// callers, and must not be changed.
func Cached[V any](ctx context.Context, env *Env, key string, ttl time.Duration, load func(context.Context) (V, int, error)) (value V, cached bool, err error) {
	return cache.Do(ctx, env.Builtin.Cache, env.Name+"\x00"+key, func(ctx context.Context) (cache.Entry[V], error) {
		value, size, err := load(ctx)
		return cache.Entry[V]{Value: value, Bytes: int64(size), TTL: ttl}, err
	})
}
