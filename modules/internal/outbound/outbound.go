// Package outbound makes the HTTP clients through which the gateway reaches
// other machines: a plain one for services that the operator configured, and
// a guarded one for addresses that callers choose.
//
// Both obey the configured proxy, ignore the proxy environment variables, keep
// no cookies and unpack gzip and br. Neither has an overall timeout: give each
// request a context with a deadline.
package outbound

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// MaxRedirects is how many redirects a client follows for one request.
const MaxRedirects = 10

// ErrTooManyRedirects reports a chain longer than MaxRedirects.
var ErrTooManyRedirects = errors.New("too many redirects")

// Config describes the network around the gateway.
type Config struct {
	// Proxy is an http, https or socks5 URL, or empty for none.
	Proxy string

	// ProxyResolves hands host names to the proxy, for networks whose own DNS
	// is absent or wrong. The proxy must then refuse private destinations
	// itself. Otherwise a guarded client hands it only checked addresses.
	ProxyResolves bool

	// Direct lists the domains (with their subdomains), addresses and CIDR
	// ranges that are reached without the proxy.
	Direct []string

	// Listeners gives the gateway's own listeners, admin API included, as
	// "host:port". An empty host means every local address. It is called at
	// each guarded dial, and may be nil.
	Listeners func() []string
}

// Network hands out clients that share one Config.
type Network struct {
	proxy     *proxy // nil for none
	listeners func() []string
	plain     *http.Client

	mu         sync.Mutex
	transports []*http.Transport
}

// New checks cfg and returns its Network. It opens no connection.
func New(cfg Config) (*Network, error) {
	proxy, err := newProxy(cfg)
	if err != nil {
		return nil, err
	}
	n := &Network{proxy: proxy, listeners: cfg.Listeners}
	t := n.newTransport()
	t.Proxy = n.ProxyFor
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 256
	n.plain = newClient(t)
	return n, nil
}

// Plain returns the client for services that the operator configured. It
// reaches any address, so it must never be given a URL that a caller chose.
func (n *Network) Plain() *http.Client { return n.plain }

// Guarded returns a new client that reaches only public addresses on the usual
// web ports, and any port in the allowed ranges, but never the gateway itself.
// A refusal is a *RefusedError. Make one at start-up and keep it.
func (n *Network) Guarded(allow ...netip.Prefix) *http.Client {
	g := &guard{allow: allow, listeners: n.listeners, localAddrs: interfaceAddrs}

	direct := n.newTransport()
	dialer := newDialer()
	dialer.Control = g.control
	direct.DialContext = dialer.DialContext
	if n.proxy == nil {
		return newClient(direct)
	}

	t := &guardedProxyTransport{
		guard: g, proxy: n.proxy, lookup: lookupHost,
		direct: direct, byName: n.newTransport(), byAddress: n.newTransport(),
	}
	t.byName.Proxy = http.ProxyURL(n.proxy.url)
	t.byAddress.DialContext = t.dialChecked
	return newClient(t)
}

// ProxyFor is an http.Transport.Proxy function for transports made elsewhere.
func (n *Network) ProxyFor(req *http.Request) (*url.URL, error) {
	if n.proxy == nil || n.proxy.skips(req.URL.Hostname()) {
		return nil, nil
	}
	return n.proxy.url, nil
}

// Close drops idle connections. Requests in flight go on.
func (n *Network) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, t := range n.transports {
		t.CloseIdleConnections()
	}
}

func (n *Network) newTransport() *http.Transport {
	t := &http.Transport{
		DialContext:            newDialer().DialContext,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true, // decodingTransport does it, br included
		MaxIdleConns:           256,
		MaxIdleConnsPerHost:    4,
		IdleConnTimeout:        time.Minute,
		TLSHandshakeTimeout:    connectTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.transports = append(n.transports, t)
	return t
}

const (
	connectTimeout = 10 * time.Second
	maxHeaderBytes = 256 << 10
)

func newDialer() *net.Dialer { return &net.Dialer{Timeout: connectTimeout} }

func newClient(t http.RoundTripper) *http.Client {
	return &http.Client{Transport: decodingTransport{t, semaphore.NewWeighted(windowMemory)}, CheckRedirect: checkRedirect}
}

// checkRedirect keeps secrets from the next party. net/http alone would pass
// on the last URL's query as Referer, headers such as X-Api-Key, and the body.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > MaxRedirects {
		return ErrTooManyRedirects
	}
	req.Header.Del("Referer")
	first := via[0].URL
	if req.URL.Host == first.Host && (req.URL.Scheme == first.Scheme || req.URL.Scheme == "https") {
		return nil
	}
	if req.Body != nil && req.Body != http.NoBody {
		return http.ErrUseLastResponse
	}
	for name := range req.Header {
		if name != "User-Agent" && name != "Accept" && name != "Accept-Language" {
			delete(req.Header, name)
		}
	}
	return nil
}

// Do is client.Do with errors that are safe to log: they name the host, and
// never the path, query or password, where keys travel.
func Do(client *http.Client, req *http.Request) (*http.Response, error) {
	resp, err := client.Do(req)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%s %s: %w", req.Method, req.URL.Host, urlErr.Err)
	}
	return resp, err
}

// IsTimeout reports whether err is a deadline or a network timeout.
func IsTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}
