package outbound

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	socks "golang.org/x/net/proxy"
)

// ErrProxy marks a failure to get a tunnel from the outbound proxy.
var ErrProxy = errors.New("the outbound proxy gave no connection")

var (
	defaultPorts = map[string]uint16{"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
	loopback, _  = ParseHosts([]string{"localhost", "127.0.0.0/8", "::1"})
)

type proxy struct {
	url      *url.URL
	resolves bool
	direct   Hosts
}

func newProxy(cfg Config) (*proxy, error) {
	raw := strings.TrimSpace(cfg.Proxy)
	if raw == "" {
		return nil, nil
	}
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || defaultPorts[u.Scheme] == 0 {
		// The value may hold a password, so it is not repeated.
		return nil, errors.New("the proxy must be a URL such as http://host:3128, https://host or socks5://host:1080")
	}
	direct, err := ParseHosts(cfg.Direct)
	if err != nil {
		return nil, err
	}
	return &proxy{url: u, resolves: cfg.ProxyResolves, direct: direct}, nil
}

// skips reports whether host is reached directly. A proxy on another machine
// cannot reach this one's loopback.
func (p *proxy) skips(host string) bool {
	return p.direct.Contains(host) || loopback.Contains(host) && !loopback.Contains(p.url.Hostname())
}

// tunnel connects to dest through the proxy.
func (p *proxy) tunnel(ctx context.Context, dest netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if strings.HasPrefix(p.url.Scheme, "socks5") {
		dialer, err := socks.FromURL(p.url, newDialer())
		if err != nil {
			return nil, err
		}
		return dialer.(socks.ContextDialer).DialContext(ctx, "tcp", dest.String())
	}

	conn, err := newDialer().DialContext(ctx, "tcp", net.JoinHostPort(p.url.Hostname(), strconv.Itoa(int(portOf(p.url)))))
	if err != nil {
		return nil, err
	}
	if p.url.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: p.url.Hostname()})
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = p.connect(conn, dest.String())
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (p *proxy) connect(conn net.Conn, dest string) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: dest}, Host: dest, Header: http.Header{}}
	if user := p.url.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	// The client speaks first in HTTP and TLS, so the buffer swallows nothing.
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)), req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("CONNECT was answered with status %d", resp.StatusCode)
	}
	return nil
}

// portOf gives a URL's port, or 0 if that is out of range.
func portOf(u *url.URL) uint16 {
	if u.Port() == "" {
		return defaultPorts[u.Scheme]
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

// guardedProxyTransport keeps the guard in force behind a proxy, where a
// dialer's hook would see only the proxy's address.
type guardedProxyTransport struct {
	guard  *guard
	proxy  *proxy
	lookup func(ctx context.Context, host string) ([]netip.Addr, error)

	direct    *http.Transport
	byName    *http.Transport // hands the proxy the URL's host as written
	byAddress *http.Transport // tunnels to an address that was checked
}

func (t *guardedProxyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Hostname()
	if t.proxy.skips(host) {
		return t.direct.RoundTrip(req)
	}
	var err error
	if addr, notAddr := netip.ParseAddr(host); notAddr == nil {
		err = t.guard.check(netip.AddrPortFrom(addr, portOf(req.URL)))
	} else if t.proxy.resolves {
		err = t.checkName(req.Context(), host, portOf(req.URL))
	} else {
		return t.byAddress.RoundTrip(req)
	}
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	return t.byName.RoundTrip(req)
}

// checkName refuses what can be told about a name that the proxy will resolve.
func (t *guardedProxyTransport) checkName(ctx context.Context, host string, port uint16) error {
	name, err := CanonicalHost(host)
	if err != nil {
		return err
	}
	// No public suffix starts with a digit: this is 0x7f.1, 2130706433 or the like.
	dot := strings.LastIndexByte(name, '.')
	if last := name[dot+1]; last >= '0' && last <= '9' {
		return &RefusedError{NotPublic}
	}
	addrs, err := t.lookup(ctx, name)
	if err != nil {
		if dot < 0 || loopback.Contains(name) {
			return &RefusedError{NotPublic}
		}
		return checkPort(port)
	}
	for _, addr := range addrs {
		if err := t.guard.check(netip.AddrPortFrom(addr, port)); err != nil {
			return err
		}
	}
	return nil
}

func (t *guardedProxyTransport) dialChecked(ctx context.Context, _, address string) (net.Conn, error) {
	target := &url.URL{Host: address}
	addrs, err := t.lookup(ctx, target.Hostname())
	if err != nil {
		return nil, err
	}
	// IPv4 first: many proxies have no IPv6 route.
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return canonical(a).BitLen() - canonical(b).BitLen() })
	const maxTries = 3
	for _, addr := range addrs[:min(len(addrs), maxTries)] {
		dest := netip.AddrPortFrom(canonical(addr), portOf(target))
		if err = t.guard.check(dest); err != nil {
			continue
		}
		var conn net.Conn
		if conn, err = t.proxy.tunnel(ctx, dest); err == nil {
			return conn, nil
		}
		err = fmt.Errorf("%w: %w", ErrProxy, err)
	}
	return nil, err
}

func lookupHost(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}
