package publicsite

import (
	"context"
	"net"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddytls"
)

// relays has one relay for each server, however many sites it has.
var relays = caddy.NewUsagePool()

// retired lists the relays that have a successor. Only their connections keep them in memory.
var retired struct {
	sync.Mutex
	relays []weak.Pointer[relay]
}

// relay keeps a server's connections open through a reload. Caddy would close
// them, and HTTP/1.1 cannot warn a caller who is idle or reading a stream, so
// the request sent next would be lost. Instead the running configuration
// answers that request, and tells the caller to connect anew.
type relay struct {
	app    *caddyhttp.App
	server *caddyhttp.Server

	intercept sync.Once
	taken     *http.Server // from Caddy, on retiring
	successor atomic.Pointer[caddyhttp.Server]
}

func sharedRelay(ctx caddy.Context, app *caddyhttp.App, server *caddyhttp.Server) (*relay, error) {
	shared, _, err := relays.LoadOrNew(server, func() (caddy.Destructor, error) {
		events, err := ctx.App("events")
		if err != nil {
			return nil, err
		}
		r := &relay{app: app, server: server}
		server.RegisterConnContext(r.connecting)
		server.RegisterOnShutdown(r.shutDownPredecessors)
		server.RegisterOnStop(awaitRetired)
		return r, events.(*caddyevents.App).On("stopping", r)
	})
	if err != nil {
		return nil, err
	}
	return shared.(*relay), nil
}

// Destruct has nothing to free.
func (*relay) Destruct() error { return nil }

// connecting puts the relay before all of the server's sites, before any request can read the field.
func (r *relay) connecting(ctx context.Context, _ net.Conn) context.Context {
	r.intercept.Do(func() { ctx.Value(http.ServerContextKey).(*http.Server).Handler = r })
	return ctx
}

func (r *relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	server := r.server
	if successor := r.successor.Load(); successor != nil {
		server = successor
		w.Header().Set("Connection", "close") // GOAWAY, on HTTP/2
	}
	server.ServeHTTP(w, req)
}

// Handle runs when the next configuration has started, just before Caddy stops this one.
func (r *relay) Handle(context.Context, caddy.Event) error {
	loaded, _ := caddy.ActiveContext().AppIfConfigured("http")
	next, ok := loaded.(*caddyhttp.App)
	if !ok {
		return nil
	}
	// Caddy cannot see that a lasting socket stays open, and would announce a shutdown.
	if covers(addressesOf(next), addressesOf(r.app)) {
		r.app.ShutdownDelay = 0
	}
	for _, server := range next.Servers {
		if r.canPassTo(server) {
			r.retire(server)
		}
	}
	return nil
}

// canPassTo refuses a server that might not have admitted these connections.
func (r *relay) canPassTo(next *caddyhttp.Server) bool {
	_, hasRelay := relays.References(next)
	wantsCertificate := func(p *caddytls.ConnectionPolicy) bool { return p.ClientAuthentication != nil }
	return hasRelay && covers(next.Listen, r.server.Listen) &&
		(len(next.TLSConnPolicies) == 0) == (len(r.server.TLSConnPolicies) == 0) &&
		!slices.ContainsFunc(next.TLSConnPolicies, wantsCertificate)
}

func addressesOf(app *caddyhttp.App) (addresses []string) {
	for _, server := range app.Servers {
		addresses = append(addresses, server.Listen...)
	}
	return addresses
}

func covers(all, some []string) bool {
	return !slices.ContainsFunc(some, func(address string) bool { return !slices.Contains(all, address) })
}

func (r *relay) retire(successor *caddyhttp.Server) {
	if r.taken = takeFromCaddy(r.server); r.taken == nil {
		return
	}
	r.successor.Store(successor)
	for _, older := range retiredRelays(r) {
		older.successor.CompareAndSwap(r.server, successor)
	}
	for _, listener := range r.server.Listeners() {
		_ = listener.Close() // as Shutdown would; the socket lives on
	}
}

// takeFromCaddy returns the server's net/http server, which Caddy then does not
// shut down. Caddy has no API for this. The result is nil, and the reload an ordinary
// one, if its fields have changed or another plugin waits for the shutdown.
func takeFromCaddy(server *caddyhttp.Server) (taken *http.Server) {
	fields := reflect.ValueOf(server).Elem()
	field, hooks := fields.FieldByName("server"), fields.FieldByName("onShutdownFuncs")
	if !field.IsValid() || field.Type() != reflect.TypeOf(taken) || hooks.Kind() != reflect.Slice || hooks.Len() > 1 {
		return nil
	}
	slot := (**http.Server)(field.Addr().UnsafePointer())
	taken, *slot = *slot, nil // as in a server that never started
	return taken
}

// retiredRelays adds to the list, and returns all that are still in memory.
func retiredRelays(add ...*relay) []*relay {
	retired.Lock()
	defer retired.Unlock()
	live := add
	for _, pointer := range retired.relays {
		if r := pointer.Value(); r != nil {
			live = append(live, r)
		}
	}
	retired.relays = nil
	for _, r := range live {
		retired.relays = append(retired.relays, weak.Make(r))
	}
	return live
}

// shutDownPredecessors runs when Caddy shuts the server down after all: at exit, or with no successor.
func (r *relay) shutDownPredecessors() {
	for _, older := range retiredRelays() {
		if older.successor.Load() == r.server {
			go func() { _ = older.taken.Shutdown(context.Background()) }()
		}
	}
}

// awaitRetired gives streams from before a reload their grace period at exit.
func awaitRetired(ctx context.Context) error {
	if !caddy.Exiting() {
		return nil
	}
	for _, r := range retiredRelays() {
		if err := r.taken.Shutdown(ctx); err != nil {
			return err
		}
	}
	return nil
}
