package discovery_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/pb33f/libopenapi"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/scirouter/scirouter/fixtures/testenv"
)

func (c crawl) checkSchemas(t *testing.T) {
	// The card schema's root accepts anything; the card is one of its definitions.
	const card = "server-card.v1.schema.json#/$defs/ServerCard"
	schemas := map[string]string{
		"/.well-known/ai-catalog.json": "ai-catalog.ard-v0.9.schema.json",
		"/.well-known/ard.json":        "ai-catalog.ard-v0.9.schema.json",
	}
	for path := range c {
		if strings.Contains(path, "/server-card") {
			schemas[path], schemas["/.well-known/mcp.json"] = card, "server.2025-12-11.schema.json"
		}
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for path, name := range schemas {
		schema, err := compiler.Compile(testenv.Corpus(t, "discovery-schema") + "/" + name)
		if err != nil {
			t.Fatal(err)
		}
		var document any
		c[path].decode(t, &document)
		if err := schema.Validate(document); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

// openAPIPaths loads the description with every reference resolved, and gives each path's methods.
func (c crawl) openAPIPaths(t *testing.T) map[string][]string {
	document, err := libopenapi.NewDocument([]byte(c["/openapi.json"].body))
	if err != nil {
		t.Fatal(err)
	}
	built, err := document.BuildV3Model()
	if err != nil {
		t.Fatal(err)
	}
	paths := map[string][]string{}
	for path, item := range built.Model.Paths.PathItems.FromOldest() {
		for method := range item.GetOperations().KeysFromOldest() {
			paths[path] = append(paths[path], strings.ToUpper(method))
		}
	}
	return paths
}

// files are the paths that the well_known handler serves as fixed files.
func (c crawl) files() []string {
	var paths []string
	for path := range c {
		if !regexp.MustCompile(`/v1|/mcp$|^/console|^/healthz`).MatchString(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func checkHeaders(t *testing.T, address string, got response) {
	for name, want := range map[string]string{
		"Access-Control-Allow-Origin":   "*",
		"Access-Control-Allow-Methods":  "GET",
		"Access-Control-Allow-Headers":  "Content-Type, If-None-Match",
		"Access-Control-Expose-Headers": "ETag",
		"Cache-Control":                 "public, max-age=3600",
	} {
		if got.header.Get(name) != want {
			t.Errorf("%s: %s is %q, want %q", address, name, got.header.Get(name), want)
		}
	}
	if head := request(t, http.MethodHead, address); head.status != http.StatusOK || !strings.Contains(head.header.Get("Link"), `rel="api-catalog"`) {
		t.Errorf("HEAD %s: HTTP %d, %v", address, head.status, head.header)
	}
	if preflight := request(t, http.MethodOptions, address); preflight.status != http.StatusNoContent || preflight.header.Get("Access-Control-Allow-Origin") != "*" {
		t.Errorf("OPTIONS %s: HTTP %d, %v", address, preflight.status, preflight.header)
	}
	if post := request(t, http.MethodPost, address); post.status != http.StatusMethodNotAllowed {
		t.Errorf("POST %s: HTTP %d", address, post.status)
	}
	if stale := request(t, http.MethodGet, address, "If-None-Match", `"0123"`); stale.body != got.body {
		t.Errorf("%s with another ETag: HTTP %d", address, stale.status)
	}
	for _, coding := range []string{"identity", "br", "gzip", "zstd"} {
		first := request(t, http.MethodGet, address, "Accept-Encoding", coding)
		again := request(t, http.MethodGet, address, "Accept-Encoding", coding, "If-None-Match", `"other", W/`+first.header.Get("Etag"))
		if again.status != http.StatusNotModified {
			t.Errorf("%s in %s with its own ETag: HTTP %d", address, coding, again.status)
		}
		if (coding == "br" || coding == "gzip") && len(got.body) > 500 {
			if decompress(t, first) != got.body || first.header.Get("Content-Encoding") != coding || first.header.Get("Etag") == got.header.Get("Etag") {
				t.Errorf("%s in %s: wrong body or headers %v", address, coding, first.header)
			}
		}
	}
}

func decompress(t *testing.T, res response) string {
	var reader io.Reader = brotli.NewReader(strings.NewReader(res.body))
	if res.header.Get("Content-Encoding") == "gzip" {
		var err error
		if reader, err = gzip.NewReader(strings.NewReader(res.body)); err != nil {
			t.Fatal(err)
		}
	}
	body, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}
