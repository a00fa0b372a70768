package app

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"

	"github.com/scirouter/scirouter/modules/internal/apierror"
)

// Mount is a handler at its place in the http app's routes. Caddy does not tell a handler its path.
type Mount struct {
	// Name is the handler's, such as "mcp".
	Name    string
	Handler caddyhttp.MiddlewareHandler
	// Site is the same for handlers on one server under the same host names.
	Site string
	// Path is the innermost path matcher, such as "/mcp" or "/v1/*". It is empty where there is none.
	Path string
	// Before is the handlers that a request passes on its way here, outermost first.
	Before []caddyhttp.MiddlewareHandler
}

// Screener is a handler that answers some requests whoever sends them, such as
// a CORS preflight, and that has headers for every reply. A guard that is about
// to refuse a request gives the Screeners behind it their turn first.
type Screener interface {
	// Screen reports whether it has answered the request.
	Screen(w http.ResponseWriter, r *http.Request) (answered bool)
}

// site is what the http app serves.
type site struct {
	mounts    []Mount
	hosts     []string
	listeners []string
}

// Mounts lists every handler of the configuration. It must not be called before provisioning has ended.
func (a *App) Mounts() []Mount { return a.site().mounts }

// Screen runs the Screeners that stand behind guard, and reports whether one has answered.
func (a *App) Screen(guard caddyhttp.MiddlewareHandler, w http.ResponseWriter, r *http.Request) bool {
	for _, mount := range a.Mounts() {
		if screener, ok := mount.Handler.(Screener); ok && mount.awaits(guard, r) && screener.Screen(w, r) {
			return true
		}
	}
	return false
}

// Reworder is a handler whose callers expect errors in a format of its own.
type Reworder interface {
	// Reword writes the 401, 403 or 429 of a guard that stands before the handler.
	Reword(w http.ResponseWriter, r *http.Request, refusal *apierror.Error)
}

// Refuse writes a guard's refusal, in the format of the handler behind it.
func (a *App) Refuse(guard caddyhttp.MiddlewareHandler, w http.ResponseWriter, r *http.Request, refusal *apierror.Error) {
	for _, mount := range a.Mounts() {
		if reworder, ok := mount.Handler.(Reworder); ok && mount.awaits(guard, r) {
			reworder.Reword(w, r, refusal)
			return
		}
	}
	refusal.Write(w, a.Locale)
}

// awaits reports whether a request that is at guard is on its way to the mount.
func (m Mount) awaits(guard caddyhttp.MiddlewareHandler, r *http.Request) bool {
	return slices.Contains(m.Before, guard) && (m.Path == "" || (caddyhttp.MatchPath{m.Path}).Match(originalRequest(r)))
}

func originalRequest(r *http.Request) *http.Request {
	if original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
		return original.WithContext(r.Context())
	}
	return r
}

func (a *App) readSite() *site {
	s := &site{}
	if public, err := url.Parse(a.PublicURL); err == nil {
		s.hosts = append(s.hosts, public.Hostname())
	}
	s.addListener(cmp.Or(expand(adminListen(a.ctx)), caddy.DefaultAdminListen))
	loaded, _ := a.ctx.AppIfConfigured("http")
	if httpApp, ok := loaded.(*caddyhttp.App); ok {
		for _, name := range slices.Sorted(maps.Keys(httpApp.Servers)) {
			for _, address := range httpApp.Servers[name].Listen {
				s.addListener(address)
			}
			s.walk(httpApp.Servers[name].Routes, place{site: name})
		}
	}
	return s
}

func (s *site) addListener(address string) {
	if parsed, err := caddy.ParseNetworkAddress(address); err == nil && !parsed.IsUnixNetwork() && !parsed.IsFdNetwork() {
		for offset := range parsed.PortRangeSize() {
			s.listeners = append(s.listeners, parsed.JoinHostPort(offset))
		}
	}
}

// place is how far a walk through the routes has come.
type place struct {
	site     string
	path     string
	stripped string // by handle_path
	before   []caddyhttp.MiddlewareHandler
}

func (s *site) walk(routes caddyhttp.RouteList, outer place) {
	// What a route with a path adds counts for later routes with the same path.
	added := map[string][]caddyhttp.MiddlewareHandler{}
	for _, route := range routes {
		hosts, paths := readMatchers(route.MatcherSets)
		s.hosts = append(s.hosts, hosts...)
		at := outer
		at.site = strings.Join(append([]string{outer.site}, hosts...), " ")
		if len(paths) == 0 {
			next := s.visit(route, at)
			if len(route.MatcherSets) == 0 {
				outer = next
			}
		}
		for _, path := range paths {
			inner := place{at.site, outer.stripped + path, outer.stripped, slices.Concat(outer.before, added[path])}
			added[path] = s.visit(route, inner).before[len(outer.before):]
		}
	}
}

func (s *site) visit(route caddyhttp.Route, at place) place {
	for _, handler := range route.Handlers {
		switch h := handler.(type) {
		case *caddyhttp.Subroute:
			s.walk(h.Routes, at)
			continue
		case *rewrite.Rewrite:
			at.stripped += h.StripPathPrefix
		}
		s.mounts = append(s.mounts, Mount{Name: caddy.GetModuleName(handler), Handler: handler, Site: at.site, Path: at.path, Before: at.before})
		at.before = append(slices.Clip(at.before), handler)
	}
	return at
}

// readMatchers returns the hosts and the paths that sets name.
func readMatchers(sets caddyhttp.MatcherSets) (hosts, paths []string) {
	for _, matcher := range slices.Concat(sets...) {
		switch m := matcher.(type) {
		case *caddyhttp.MatchPath:
			paths = append(paths, *m...)
		case *caddyhttp.MatchHost:
			hosts = append(hosts, *m...)
		}
	}
	return hosts, paths
}

// ownListeners returns the addresses that no tool may be sent to.
func (a *App) ownListeners() []string { return a.site().listeners }

// adminListen returns the address of the `admin` option, or "". Caddy has no
// accessor for it, and a tool that reached the admin API could read every secret.
func adminListen(ctx caddy.Context) string {
	value := reflect.ValueOf(ctx)
	for _, field := range []string{"cfg", "Admin", "Listen"} {
		if value = reflect.Indirect(value); !value.IsValid() {
			return ""
		}
		value = value.FieldByName(field)
	}
	if value.Kind() != reflect.String {
		return ""
	}
	return value.String()
}
