package outbound

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
)

var loopbackRange = netip.MustParsePrefix("127.0.0.0/8")

func newNetwork(t *testing.T, cfg Config) *Network {
	t.Helper()
	n, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	return n
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func get(t *testing.T, client *http.Client, address string) (string, error) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("X-Api-Key", "secret")
	resp, err := Do(client, req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := ReadBody(resp, 1000)
	return string(body), err
}

func TestGuardAppliesAtEachDial(t *testing.T) {
	own := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the gateway's own listener was reached") })
	site := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, own.URL, http.StatusFound) })
	n := newNetwork(t, Config{Listeners: func() []string { return []string{own.Listener.Addr().String()} }})

	if _, err := get(t, n.Guarded(), strings.Replace(site.URL, "127.0.0.1", "localhost", 1)); reasonOf(err) != NotPublic {
		t.Errorf("a name for loopback: %v", err)
	}
	if _, err := get(t, n.Guarded(loopbackRange), site.URL); reasonOf(err) != OwnListener {
		t.Errorf("a redirect to our own listener: %v", err)
	}
}

func TestBodiesAreUnpackedUnderTheLimit(t *testing.T) {
	client := newNetwork(t, Config{}).Plain()
	for encoding, pack := range map[string]func(io.Writer) io.WriteCloser{
		"gzip": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"br":   func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
		"zstd": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	} {
		for size, wantErr := range map[int]error{1000: nil, 1001: ErrTooLarge} {
			server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Encoding", encoding)
				packer := pack(w)
				_, _ = packer.Write(bytes.Repeat([]byte("a"), size))
				_ = packer.Close()
			})
			if encoding == "zstd" {
				wantErr = ErrEncoding
			}
			body, err := get(t, client, server.URL)
			if !errors.Is(err, wantErr) || err == nil && body != strings.Repeat("a", size) {
				t.Errorf("%s, %d bytes: got %d bytes and %v", encoding, size, len(body), err)
			}
		}
	}
}

func TestSecretsStayWithTheirHost(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Header.Get("X-Api-Key"), r.Referer())
	}
	other := serve(t, echo)
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		target, redirects := map[string]string{
			"/away": other.URL, "/here": "/echo", "/loop": r.URL.String(), "/broken": "http://%zz/?key=secret",
		}[r.URL.Path]
		switch {
		case redirects:
			w.Header().Set("Location", target)
			w.WriteHeader(http.StatusFound)
		case r.URL.Path == "/drop":
			panic(http.ErrAbortHandler)
		default:
			echo(w, r)
		}
	})
	client := newNetwork(t, Config{}).Plain()
	for path, want := range map[string]string{"/away": "", "/here": "secret"} {
		if got, err := get(t, client, service.URL+path+"?key=secret"); err != nil || got != want {
			t.Errorf("%s: the next server saw %q (%v)", path, got, err)
		}
	}
	for _, path := range []string{"/loop", "/broken", "/drop"} {
		if _, err := get(t, client, service.URL+path+"?key=secret"); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", path, err)
		}
	}
	if _, err := New(Config{Proxy: "ftp://user:secret@proxy"}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a bad proxy: %v", err)
	}
}

func TestBrotliWindow(t *testing.T) {
	for bits := 10; bits <= 24; bits++ {
		var stream bytes.Buffer
		packer := brotli.NewWriterOptions(&stream, brotli.WriterOptions{Quality: 2, LGWin: bits})
		_ = packer.Close()
		if got := brotliWindow(stream.Bytes()[0]); got != 1<<max(bits, 17) {
			t.Errorf("%d bits: %d bytes", bits, got)
		}
	}
}
