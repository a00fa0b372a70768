package publicsite

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

const (
	drainQuiet = 500 * time.Millisecond
	drainLimit = 2 * time.Second
)

// drain moves busy HTTP/1 connections off a server that a reload has replaced.
// net/http would close them unannounced, losing any request on its way; HTTP/2
// has GOAWAY for this.
type drain struct {
	retiring atomic.Bool
	unwarned atomic.Int64 // requests in flight whose callers will use the connection again
	lastUse  atomic.Int64 // in Unix nanoseconds
}

func newDrain(ctx caddy.Context) (*drain, error) {
	events, err := ctx.App("events")
	if err != nil {
		return nil, err
	}
	d := new(drain)
	return d, events.(*caddyevents.App).On("stopping", d)
}

func (d *drain) serve(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if r.ProtoMajor != 1 {
		return next.ServeHTTP(w, r)
	}
	if d.retiring.Load() {
		w.Header().Set("Connection", "close")
	} else {
		d.unwarned.Add(1)
		defer d.unwarned.Add(-1)
	}
	defer func() { d.lastUse.Store(time.Now().UnixNano()) }()
	return next.ServeHTTP(w, r)
}

// Handle runs when the next configuration is serving, and holds up the old server's shutdown.
func (d *drain) Handle(context.Context, caddy.Event) error {
	if caddy.Exiting() {
		return nil
	}
	d.retiring.Store(true)
	for deadline := time.Now().Add(drainLimit); d.busy() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

func (d *drain) busy() bool {
	return d.unwarned.Load() > 0 || time.Since(time.Unix(0, d.lastUse.Load())) < drainQuiet
}
