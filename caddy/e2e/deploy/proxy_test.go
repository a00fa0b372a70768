package deploy_test

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func TestBehindAProxy(t *testing.T) {
	const origin = "https://example.com"
	port := testenv.FreePort(t)
	// As a plain nginx does, it replaces Host and appends to the caller's X-Forwarded-For.
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: fmt.Sprintf("127.0.0.1:%d", port)})
		r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
		r.SetXForwarded()
	}})
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	defer proxy.Close()
	proxyPort, roots := proxy.Listener.Addr().(*net.TCPAddr).Port, x509.NewCertPool()
	roots.AddCert(proxy.Certificate())

	addScarceRoute := gateway.Replace(t, "handle /mcp {", "handle /scarce {\napi_key optional\nkey_limit {\nrate 2/1h\n}\nmcp\n}\nhandle /mcp {")
	g := gateway.Start(t, gateway.Options{
		Env:   []string{fmt.Sprintf("SCIROUTER_URL=http://:%d", port)},
		Extra: "public_url " + origin,
		Edit: func(shipped string) string {
			return addScarceRoute(gateway.Replace(t, "servers {", "servers {\ntrusted_proxies static 127.0.0.1/32\ntrusted_proxies_strict")(shipped))
		},
	})
	signInAndSearch(t, g, origin, dialling(t, proxyPort, roots, nil))

	t.Run("callers are counted by their own address", func(t *testing.T) {
		testenv.Linux(t, "several loopback addresses")
		for _, caller := range []struct {
			address, url string
			port         int
		}{
			{"127.0.0.2", origin, proxyPort},
			{"127.0.0.3", origin, proxyPort},
			{"127.0.0.4", "http://example.com", port}, // past the proxy
		} {
			client := mcpcall.Client{
				URL:  caller.url + "/scarce",
				HTTP: &http.Client{Transport: dialling(t, caller.port, roots, &net.TCPAddr{IP: net.ParseIP(caller.address)})},
			}
			var statuses []int
			for i := range 3 {
				// What a caller says of itself must not give it a fresh count.
				client.Header = http.Header{"X-Forwarded-For": {fmt.Sprintf("192.0.2.%d", i)}}
				statuses = append(statuses, client.Request(t, "tools/list").Status)
			}
			if !slices.Equal(statuses, []int{200, 200, 429}) {
				t.Errorf("from %s: %v", caller.address, statuses)
			}
		}
	})
}
