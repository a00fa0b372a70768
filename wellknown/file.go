package wellknown

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/encode"
)

// The media types of the files.
const (
	typeJSON      = "application/json"
	typeCard      = "application/mcp-server-card+json"
	typeAICatalog = "application/ai-catalog+json"
	typeLinkset   = `application/linkset+json; profile="https://www.rfc-editor.org/info/rfc9727"`
	typeMarkdown  = "text/markdown; charset=utf-8"
	typeText      = "text/plain; charset=utf-8"
	typeHTML      = "text/html; charset=utf-8"
)

// Higher levels allocate tens of megabytes a file to save a few bytes, and the
// first request after a reload waits for them.
const brotliLevel = 5

var codings = []string{"br", "gzip"}

// A file is one document, ready to send in every coding.
type file struct {
	header http.Header
	tag    string            // the ETag, without quotes or coding
	bodies map[string][]byte // by content coding; "" is the plain one
}

func newFile(mediaType string, body []byte, links string) *file {
	var br, gz bytes.Buffer
	compress(brotli.NewWriterLevel(&br, brotliLevel), body)
	compress(gzip.NewWriter(&gz), body)
	return &file{
		tag:    digest(body)[:32],
		bodies: map[string][]byte{"": body, "br": br.Bytes(), "gzip": gz.Bytes()},
		header: http.Header{
			"Content-Type":                  {mediaType},
			"Cache-Control":                 {"public, max-age=3600"},
			"Vary":                          {"Accept-Encoding"},
			"Link":                          {links},
			"X-Content-Type-Options":        {"nosniff"},
			"Content-Security-Policy":       {"default-src 'none'; style-src 'unsafe-inline'"},
			"Access-Control-Allow-Origin":   {"*"},
			"Access-Control-Allow-Methods":  {"GET"},
			"Access-Control-Allow-Headers":  {"Content-Type, If-None-Match"},
			"Access-Control-Expose-Headers": {"ETag"},
		},
	}
}

// compress has no error to report: its writers end in memory.
func compress(w io.WriteCloser, body []byte) {
	_, _ = w.Write(body)
	_ = w.Close()
}

func digest(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

func (f *file) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !readOnly(w, r, f.header) {
		return
	}
	header := w.Header()
	coding, tag := f.coding(r), f.tag
	if coding != "" {
		tag += "-" + coding
	}
	header.Set("Etag", `"`+tag+`"`)
	if f.heldBy(r) {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	if coding != "" {
		header.Set("Content-Encoding", coding)
	}
	header.Set("Content-Length", strconv.Itoa(len(f.bodies[coding])))
	_, _ = w.Write(f.bodies[coding]) // net/http drops it for HEAD
}

// readOnly sets the headers and reports whether r is a GET or HEAD. It
// answers every other method itself.
func readOnly(w http.ResponseWriter, r *http.Request, header http.Header) bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		maps.Copy(w.Header(), header)
		return true
	case http.MethodOptions:
		maps.Copy(w.Header(), header)
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Allow", "GET, HEAD, OPTIONS")
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
	return false
}

func (f *file) coding(r *http.Request) string {
	for _, coding := range encode.AcceptedEncodings(r, codings) {
		if body, ok := f.bodies[coding]; ok && len(body) < len(f.bodies[""]) {
			return coding
		}
	}
	return ""
}

// heldBy reports whether the caller has this content, in any coding. The
// coding is not compared because the encode handler strips it from the tag.
func (f *file) heldBy(r *http.Request) bool {
	for _, tags := range r.Header["If-None-Match"] {
		if tags == "*" || strings.Contains(tags, `"`+f.tag) {
			return true
		}
	}
	return false
}
