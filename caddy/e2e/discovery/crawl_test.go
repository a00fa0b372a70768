// Package discovery_test reads the gateway's discovery files as a crawler does.
package discovery_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

type response struct {
	status int
	header http.Header
	body   string
}

// plain leaves a compressed body as it came.
var plain = &http.Client{Transport: &http.Transport{DisableCompression: true}}

// request sends headers given as name, value, name, value.
func request(t *testing.T, method, address string, headers ...string) response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	res, err := plain.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = res.Body.Close() }()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response{res.StatusCode, res.Header, string(body)}
}

func (r response) decode(t *testing.T, v any) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.body), v); err != nil {
		t.Fatalf("HTTP %d: %v\n%s", r.status, err, r.body)
	}
}

// A crawl is every document reached from the AI Catalog, by path without the query.
type crawl map[string]response

// crawlSite follows each address under base that a body or a Link header
// names. It fails the test for a dead one.
func crawlSite(t *testing.T, base string) crawl {
	t.Helper()
	links := regexp.MustCompile(regexp.QuoteMeta(base) + `(/[\w./-]*[\w/-]|/)(\?v=\w+)?`)
	found := crawl{}
	var visit func(path, query, from string)
	visit = func(path, query, from string) {
		if _, seen := found[path]; seen {
			return
		}
		res := request(t, http.MethodGet, base+path+query)
		found[path] = res
		switch {
		case strings.HasSuffix(path, "/v1"):
			// A base URL is no document. It is alive if its API is.
			if probe := request(t, http.MethodGet, base+path+"/models"); !strings.Contains(probe.body, `"code"`) {
				t.Errorf("%s names %s, where no API answers: HTTP %d", from, path, probe.status)
			}
		case strings.HasSuffix(path, "/mcp") && res.status == http.StatusMethodNotAllowed:
		case strings.HasSuffix(path, "/models") && res.status == http.StatusUnauthorized:
		case res.status != http.StatusOK || res.body == "":
			t.Errorf("%s names %s, which gives HTTP %d and %d bytes", from, path, res.status, len(res.body))
		}
		for _, link := range links.FindAllStringSubmatch(res.body+res.header.Get("Link"), -1) {
			visit(link[1], link[2], path)
		}
	}
	visit("/.well-known/ai-catalog.json", "", "the test")
	// Readers come to these unprompted.
	if _, hasMCP := found["/.well-known/mcp.json"]; hasMCP {
		visit("/.well-known/mcp/server-card.json", "", "the test")
	}
	visit("/", "", "the test")
	visit("/.well-known/ard.json", "", "the test")
	visit("/robots.txt", "", "the test")
	return found
}

// mentions lists the documents that contain the text.
func (c crawl) mentions(text string) []string {
	var paths []string
	for path, res := range c {
		if strings.Contains(res.body, text) {
			paths = append(paths, path)
		}
	}
	return paths
}

// checkCatalogTypes compares each entry's type with what its address serves.
func (c crawl) checkCatalogTypes(t *testing.T, base string) {
	var catalog struct {
		Entries []struct{ Identifier, Type, URL string }
	}
	c["/.well-known/ai-catalog.json"].decode(t, &catalog)
	servedAs := map[string]string{"application/agent-skills+md": "text/markdown", "application/vnd.oai.openapi+json": "application/json"}
	identifiers := map[string]bool{}
	for _, entry := range catalog.Entries {
		want := entry.Type
		if other, ok := servedAs[want]; ok {
			want = other
		}
		path, _, _ := strings.Cut(strings.TrimPrefix(entry.URL, base), "?")
		if got := c[path].header.Get("Content-Type"); !strings.HasPrefix(got, want) || identifiers[entry.Identifier] {
			t.Errorf("%+v is listed twice, or is served as %q", entry, got)
		}
		identifiers[entry.Identifier] = true
	}
}

// checkSkills verifies each skill's digest and front matter, and returns their names.
func (c crawl) checkSkills(t *testing.T) []string {
	var index struct {
		Skills []struct{ Name, Description, URL, Digest string }
	}
	c["/.well-known/agent-skills/index.json"].decode(t, &index)
	var names []string
	for _, skill := range index.Skills {
		names = append(names, skill.Name)
		body := request(t, http.MethodGet, skill.URL).body
		if got := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(body))); got != skill.Digest {
			t.Errorf("%s has the digest %s, the index says %s", skill.Name, got, skill.Digest)
		}
		var front struct{ Name, Description string }
		parts := strings.SplitN(body, "---\n", 3)
		if len(parts) != 3 || parts[0] != "" || yaml.Unmarshal([]byte(parts[1]), &front) != nil ||
			front.Name != skill.Name || front.Description != skill.Description || len(front.Description) > 1024 ||
			!regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`).MatchString(front.Name) || !strings.Contains(skill.URL, "/"+front.Name+"/SKILL.md") {
			t.Errorf("%s: bad front matter %+v", skill.Name, front)
		}
	}
	return names
}
