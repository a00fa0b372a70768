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

// handovers has one handover for each server, however many sites it has.
var handovers = caddy.NewUsagePool()

// retired lists the handovers that have a successor. Only their connections keep them in memory.
var retired struct {
	sync.Mutex
	handovers []weak.Pointer[handover]
}

// handover keeps a server's connections open through a reload. Caddy would close
// them, and HTTP/1.1 cannot warn a caller who is idle or reading a stream, so
// the request sent next would be lost. Instead the running configuration
// answers that request, and tells the caller to connect anew.
type handover struct {
	app    *caddyhttp.App
	server *caddyhttp.Server

	intercept sync.Once
	taken     *http.Server // from Caddy, on retiring
	successor atomic.Pointer[caddyhttp.Server]
}

func sharedHandover(ctx caddy.Context, app *caddyhttp.App, server *caddyhttp.Server) (*handover, error) {
	shared, _, err := handovers.LoadOrNew(server, func() (caddy.Destructor, error) {
		events, err := ctx.App("events")
		if err != nil {
			return nil, err
		}
		h := &handover{app: app, server: server}
		server.RegisterConnContext(h.connecting)
		server.RegisterOnShutdown(h.shutDownPredecessors)
		server.RegisterOnStop(awaitRetired)
		return h, events.(*caddyevents.App).On("stopping", h)
	})
	if err != nil {
		return nil, err
	}
	return shared.(*handover), nil
}

// Destruct has nothing to free.
func (*handover) Destruct() error { return nil }

// connecting puts the handover before all of the server's sites, before any request can read the field.
func (h *handover) connecting(ctx context.Context, _ net.Conn) context.Context {
	h.intercept.Do(func() { ctx.Value(http.ServerContextKey).(*http.Server).Handler = h })
	return ctx
}

func (h *handover) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	server := h.server
	if successor := h.successor.Load(); successor != nil {
		server = successor
		w.Header().Set("Connection", "close") // GOAWAY, on HTTP/2
	}
	server.ServeHTTP(w, r)
}

// Handle runs when the next configuration has started, just before Caddy stops this one.
func (h *handover) Handle(context.Context, caddy.Event) error {
	loaded, _ := caddy.ActiveContext().AppIfConfigured("http")
	next, ok := loaded.(*caddyhttp.App)
	if !ok {
		return nil
	}
	if covers(addressesOf(next), addressesOf(h.app)) {
		// Caddy cannot see that a lasting socket stays open, and would announce a shutdown.
		h.app.ShutdownDelay = 0
	}
	if !caddy.Exiting() {
		// On a reload, the end of the grace period does nothing but cut HTTP/3 streams.
		h.app.GracePeriod = 0
	}
	for _, server := range next.Servers {
		if h.canPassTo(server) {
			h.retire(server)
		}
	}
	return nil
}

// canPassTo refuses a server that might not have admitted these connections.
func (h *handover) canPassTo(next *caddyhttp.Server) bool {
	_, hasHandover := handovers.References(next)
	wantsCertificate := func(p *caddytls.ConnectionPolicy) bool { return p.ClientAuthentication != nil }
	return hasHandover && covers(next.Listen, h.server.Listen) &&
		(len(next.TLSConnPolicies) == 0) == (len(h.server.TLSConnPolicies) == 0) &&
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

func (h *handover) retire(successor *caddyhttp.Server) {
	if h.taken = takeFromCaddy(h.server); h.taken == nil {
		return
	}
	h.successor.Store(successor)
	for _, older := range retiredHandovers(h) {
		older.successor.CompareAndSwap(h.server, successor)
	}
	for _, listener := range h.server.Listeners() {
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

// retiredHandovers adds to the list, and returns all that are still in memory.
func retiredHandovers(add ...*handover) []*handover {
	retired.Lock()
	defer retired.Unlock()
	live := add
	for _, pointer := range retired.handovers {
		if h := pointer.Value(); h != nil {
			live = append(live, h)
		}
	}
	retired.handovers = nil
	for _, h := range live {
		retired.handovers = append(retired.handovers, weak.Make(h))
	}
	return live
}

// shutDownPredecessors runs when Caddy shuts the server down after all: at exit, or with no successor.
func (h *handover) shutDownPredecessors() {
	for _, older := range retiredHandovers() {
		if older.successor.Load() == h.server {
			go func() { _ = older.taken.Shutdown(context.Background()) }()
		}
	}
}

// awaitRetired gives streams from before a reload their grace period at exit.
func awaitRetired(ctx context.Context) error {
	if !caddy.Exiting() {
		return nil
	}
	for _, h := range retiredHandovers() {
		if err := h.taken.Shutdown(ctx); err != nil {
			return err
		}
	}
	return nil
}
