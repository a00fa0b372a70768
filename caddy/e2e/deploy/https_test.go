// Package deploy_test runs the gateway in each of the ways that docs/deployment.md describes.
package deploy_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/oauthflow"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

// dialling returns a transport for which every name leads to that port of 127.0.0.1.
func dialling(t *testing.T, port int, roots *x509.CertPool, from net.Addr) *http.Transport {
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{LocalAddr: from}).DialContext(ctx, network, fmt.Sprintf("127.0.0.1:%d", port))
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// strictTransport refuses a request for any other origin, and any reply but over verified HTTP/2.
type strictTransport struct {
	origin string
	next   http.RoundTripper
}

func (s strictTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(r.URL.String(), s.origin+"/") {
		return nil, fmt.Errorf("the client was sent to %s, outside %s", r.URL, s.origin)
	}
	res, err := s.next.RoundTrip(r)
	if err == nil && (res.ProtoMajor != 2 || len(res.TLS.VerifiedChains) == 0) {
		_ = res.Body.Close()
		return nil, fmt.Errorf("%s was answered over %s", r.URL, res.Proto)
	}
	return res, err
}

// signInAndSearch has the official client, which knows only the MCP address, go through OAuth and call a tool.
func signInAndSearch(t *testing.T, g *gateway.Gateway, origin string, transport http.RoundTripper) {
	client := &http.Client{Transport: strictTransport{origin, transport}}
	user := oauthflow.SignIn(t, client, origin, "owner", g.Password)
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		Client: client, RedirectURL: oauthflow.Callback,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Test client", RedirectURIs: []string{oauthflow.Callback}, TokenEndpointAuthMethod: "none",
		}},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			answer := user.Approve(t, args.URL, "").Query()
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1.0.0"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: origin + "/mcp", HTTPClient: client, OAuthHandler: handler}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "web_search", Arguments: map[string]string{"query": "lysozyme"}})
	if err != nil || result.IsError || result.StructuredContent == nil {
		t.Fatalf("web_search: %+v, %v", result, err)
	}
	if card := oauthflow.Send(t, client, http.MethodGet, origin+"/mcp/server-card", ""); !strings.Contains(card.Body, `"`+origin+`/mcp"`) {
		t.Errorf("the server card does not name the public address: %.500s", card.Body)
	}
}

func TestCertificateFromACME(t *testing.T) {
	const origin = "https://gateway.example.test"
	httpPort, httpsPort := testenv.FreePort(t), testenv.FreePort(t)
	ca := startAuthority(t, httpPort, httpsPort)
	g := gateway.Start(t, gateway.Options{
		Env:  []string{"SCIROUTER_URL=" + origin},
		Edit: gateway.Global(t, fmt.Sprintf("acme_ca %s\nacme_ca_root %q\nhttp_port %d\nhttps_port %d", ca.directory, ca.apiRoot, httpPort, httpsPort)),
	})
	transport := dialling(t, httpsPort, ca.roots, nil)
	testenv.Eventually(t, "the gateway shows a certificate of that CA", func() bool {
		res, err := (&http.Client{Transport: transport}).Get(origin + "/healthz")
		return err == nil && res.Body.Close() == nil
	})
	signInAndSearch(t, g, origin, transport)

	plain := &http.Client{Transport: dialling(t, httpPort, nil, nil), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if reply := oauthflow.Send(t, plain, http.MethodGet, "http://gateway.example.test/mcp", ""); reply.Header.Get("Location") != origin+"/mcp" {
		t.Errorf("plain HTTP is not redirected: %+v", reply)
	}
}

func TestNodesShareOneCertificate(t *testing.T) {
	const origin = "https://gateway.example.test"
	httpPort, httpsPort, storage := testenv.FreePort(t), testenv.FreePort(t), t.TempDir()
	ca := startAuthority(t, httpPort, httpsPort)
	serialAt := func(httpPort, httpsPort int) (serial string) {
		gateway.Start(t, gateway.Options{
			Env: []string{"SCIROUTER_URL=" + origin},
			Edit: gateway.Global(t, fmt.Sprintf("storage file_system %q\nacme_ca %s\nacme_ca_root %q\nhttp_port %d\nhttps_port %d",
				storage, ca.directory, ca.apiRoot, httpPort, httpsPort)),
		})
		client := &http.Client{Transport: dialling(t, httpsPort, ca.roots, nil)}
		testenv.Eventually(t, "the node shows a certificate of that CA", func() bool {
			res, err := client.Get(origin + "/healthz")
			if err != nil {
				return false
			}
			serial = res.TLS.PeerCertificates[0].SerialNumber.String()
			return res.Body.Close() == nil
		})
		return serial
	}
	if first, second := serialAt(httpPort, httpsPort), serialAt(testenv.FreePort(t), testenv.FreePort(t)); first != second {
		t.Errorf("the nodes show the certificates %s and %s", first, second)
	}
}

// The router forwards port 443 to another, so the listener and the public URL differ.
func TestOwnCertificateOnAnotherPort(t *testing.T) {
	// Every test server has this certificate, for example.com.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	addTLS := gateway.Replace(t, "\tpublic_site\n",
		fmt.Sprintf("\tpublic_site\ntls %q %q\n", writePEM(t, "CERTIFICATE", lender.Certificate().Raw), writePEM(t, "PRIVATE KEY", key)))

	port := testenv.FreePort(t)
	g := gateway.Start(t, gateway.Options{
		Env:   []string{fmt.Sprintf("SCIROUTER_URL=https://example.com:%d", port)},
		Extra: "public_url https://example.com",
		// Nothing needs issuing. If the gateway tried, it would find this CA's port closed.
		Edit: func(shipped string) string {
			return addTLS(gateway.Global(t, "auto_https disable_redirects\nacme_ca "+lender.URL)(shipped))
		},
	})
	signInAndSearch(t, g, "https://example.com", dialling(t, port, roots, nil))
	if strings.Contains(g.Logs(), "obtaining certificate") {
		t.Error("the gateway asked a CA although it has a certificate")
	}
}
