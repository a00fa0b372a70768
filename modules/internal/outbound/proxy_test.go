package outbound

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

// The stand-in proxies answer in the destination's place, with what they were
// asked for, so nothing is ever sent to the addresses named here.

func answerTunnel(conn net.Conn, in *bufio.Reader, asked string) {
	defer func() { _ = conn.Close() }()
	if req, err := http.ReadRequest(in); err == nil {
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n%s for %s", asked, req.Host)
	}
}

func httpProxy(t *testing.T) string {
	t.Helper()
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpwdw==":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			_, _ = fmt.Fprint(w, "GET ", r.RequestURI)
		default:
			conn, buffered, err := http.NewResponseController(w).Hijack()
			if err == nil {
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
				answerTunnel(conn, buffered.Reader, "CONNECT "+r.Host)
			}
		}
	})
	return "http://user:pw@" + server.Listener.Addr().String()
}

func socksProxy(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		in, request := bufio.NewReader(conn), make([]byte, 10)
		_, _ = in.Discard(3)
		_, _ = conn.Write([]byte{5, 0})
		_, _ = io.ReadFull(in, request)
		_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		answerTunnel(conn, in, "SOCKS "+net.IP(request[4:8]).String())
	}()
	return "socks5://" + listener.Addr().String()
}

func guardedWithNames(t *testing.T, cfg Config) *http.Client {
	t.Helper()
	client := newNetwork(t, cfg).Guarded()
	client.Transport.(decodingTransport).next.(*guardedProxyTransport).lookup = func(_ context.Context, host string) ([]netip.Addr, error) {
		public, private := netip.MustParseAddr("93.184.216.34"), netip.MustParseAddr("10.0.0.1")
		addrs := map[string][]netip.Addr{"public.test": {public}, "private.test": {private}, "mixed.test": {private, public}}[host]
		if addrs == nil {
			return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
		}
		return addrs, nil
	}
	return client
}

func expectOutcomes(t *testing.T, client *http.Client, want map[string]string) {
	t.Helper()
	for address, outcome := range want {
		got, err := get(t, client, address)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, outcome) {
			t.Errorf("%s: got %q, want %q", address, got, outcome)
		}
	}
}

func TestProxyIsHandedOnlyCheckedAddresses(t *testing.T) {
	expectOutcomes(t, guardedWithNames(t, Config{Proxy: httpProxy(t)}), map[string]string{
		"http://public.test/":    "CONNECT 93.184.216.34:80 for public.test",
		"http://mixed.test/":     "CONNECT 93.184.216.34:80 for mixed.test",
		"http://93.184.216.34/a": "GET http://93.184.216.34/a",
		"http://public.test:25/": string(NotWebPort),
		"https://private.test/":  string(NotPublic),
		"http://10.0.0.1/":       string(NotPublic),
		"http://unknown.test/":   "no such host",
	})
	expectOutcomes(t, guardedWithNames(t, Config{Proxy: socksProxy(t)}), map[string]string{
		"http://public.test/":  "SOCKS 93.184.216.34 for public.test",
		"http://private.test/": string(NotPublic),
	})
}

func TestProxyThatResolvesNames(t *testing.T) {
	expectOutcomes(t, guardedWithNames(t, Config{Proxy: httpProxy(t), ProxyResolves: true}), map[string]string{
		"http://public.test/":     "GET http://public.test/",
		"http://unknown.test/":    "GET http://unknown.test/",
		"http://unknown.test:25/": string(NotWebPort),
		"http://mixed.test/":      string(NotPublic),
		"http://intranet/":        string(NotPublic),
		"http://app.localhost/":   string(NotPublic),
		"http://0x0a.1/":          string(NotPublic),
		"http://10.0.0.1./":       string(NotPublic),
	})
}

func TestProxyRefusalIsNamed(t *testing.T) {
	client := guardedWithNames(t, Config{Proxy: strings.Replace(httpProxy(t), ":pw@", ":wrong@", 1)})
	if _, err := get(t, client, "http://public.test/"); !errors.Is(err, ErrProxy) || strings.Contains(err.Error(), "wrong") {
		t.Error(err)
	}
}

func TestPlainClientUsesOnlyTheConfiguredProxy(t *testing.T) {
	proxy := httpProxy(t)
	expectOutcomes(t, newNetwork(t, Config{Proxy: proxy}).Plain(), map[string]string{"http://source.test/a": "GET http://source.test/a"})

	t.Setenv("HTTP_PROXY", proxy)
	remote := Config{Proxy: "http://proxy.test:3128", Direct: []string{"corp.test"}}
	for _, c := range []struct {
		cfg     Config
		host    string
		proxied bool
	}{
		{Config{}, "source.test", false},
		{remote, "source.test", true},
		{remote, "models.corp.test", false},
		{remote, "localhost", false},
	} {
		req, _ := http.NewRequest(http.MethodGet, "http://"+c.host, nil)
		via, err := newNetwork(t, c.cfg).Plain().Transport.(decodingTransport).next.(*http.Transport).Proxy(req)
		if err != nil || (via != nil) != c.proxied {
			t.Errorf("%s with %+v: via %v (%v)", c.host, c.cfg, via, err)
		}
	}
}
