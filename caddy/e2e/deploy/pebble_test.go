package deploy_test

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/miekg/dns"
)

// An authority is Pebble, Let's Encrypt's ACME server for tests, on loopback.
type authority struct {
	directory string         // the ACME directory's URL
	apiRoot   string         // a file with the certificate of that URL
	roots     *x509.CertPool // verifies the certificates that it issues
}

// startAuthority starts a CA that really checks its challenges, on these ports of 127.0.0.1.
func startAuthority(t *testing.T, httpPort, httpsPort int) authority {
	t.Setenv("PEBBLE_VA_NOSLEEP", "1")
	t.Setenv("PEBBLE_WFE_NONCEREJECT", "0")
	logger, store := log.New(io.Discard, "", 0), db.NewMemoryStore()
	issuer := ca.New(logger, store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {}})
	validator := va.New(logger, httpPort, httpsPort, false, startResolver(t), store)
	front := wfe.New(logger, store, validator, issuer, []string{"ca.test"}, false, false, 0, 0)
	server := httptest.NewTLSServer(front.Handler())
	t.Cleanup(server.Close)

	a := authority{server.URL + wfe.DirectoryPath, writePEM(t, "CERTIFICATE", server.Certificate().Raw), x509.NewCertPool()}
	a.roots.AddCert(issuer.GetRootCert(0).Cert)
	return a
}

// startResolver starts a DNS server to which every name is 127.0.0.1.
func startResolver(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = dns.ActivateAndServe(listener, nil, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetReply(query)
			if question := query.Question[0]; question.Qtype == dns.TypeA {
				reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 0, 0, 1)}}
			}
			_ = w.WriteMsg(reply)
		}))
	}()
	return listener.Addr().String()
}

func writePEM(t *testing.T, kind string, der []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
