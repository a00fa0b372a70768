package publicsite

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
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

// drains has one drain for each configuration's HTTP app, so that its sites move together.
var drains = caddy.NewUsagePool()

// drain moves callers off the servers that a reload has replaced. net/http would
// close their HTTP/1 connections unannounced, losing any request on its way;
// HTTP/2 has GOAWAY for this.
type drain struct {
	app      *caddyhttp.App
	retiring atomic.Bool
	opening  sync.Map     // connections whose first request has not come yet
	unwarned atomic.Int64 // requests in flight whose callers will use the connection again
	lastUse  atomic.Int64 // in Unix nanoseconds
}

func sharedDrain(ctx caddy.Context, app *caddyhttp.App) (*drain, error) {
	shared, _, err := drains.LoadOrNew(app, func() (caddy.Destructor, error) {
		events, err := ctx.App("events")
		if err != nil {
			return nil, err
		}
		d := &drain{app: app}
		return d, events.(*caddyevents.App).On("stopping", d)
	})
	if err != nil {
		return nil, err
	}
	return shared.(*drain), nil
}

// Destruct has nothing to free.
func (*drain) Destruct() error { return nil }

func (d *drain) watch(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		d.opening.Store(conn, nil)
	} else if _, ok := d.opening.Load(conn); ok {
		d.touch()
		d.opening.Delete(conn)
	}
}

func (d *drain) touch() { d.lastUse.Store(time.Now().UnixNano()) }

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
	defer d.touch()
	return next.ServeHTTP(w, r)
}

// Handle runs when the next configuration has started, and holds up the old servers' shutdown.
func (d *drain) Handle(context.Context, caddy.Event) error {
	if caddy.Exiting() {
		return nil
	}
	// Caddy cannot see that a lasting socket stays open, and would announce a shutdown.
	if !d.losesAnAddress() {
		d.app.ShutdownDelay = 0
	}
	d.retiring.Store(true)
	handOver()
	d.touch() // a connection accepted just now may not have reached watch
	for deadline := time.Now().Add(drainLimit); d.busy() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

func (d *drain) losesAnAddress() bool {
	for _, server := range d.app.Servers {
		for _, listen := range server.Listen {
			addresses, _ := caddy.ParseNetworkAddress(listen) // it is being listened on
			if slices.ContainsFunc(addresses.Expand(), func(a caddy.NetworkAddress) bool { return listenersAt(a) < 2 }) {
				return true
			}
		}
	}
	return false
}

func (d *drain) busy() bool {
	for range d.opening.Range {
		return true
	}
	return d.unwarned.Load() > 0 || time.Since(time.Unix(0, d.lastUse.Load())) < drainQuiet
}
