package mcp

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/scirouter/scirouter/modules/internal/lang"
	"github.com/scirouter/scirouter/modules/internal/mcpwire"
)

const anyOrigin = "*"

// connectorOrigins are allowed by default, as hosted connectors may send them from their servers.
var connectorOrigins = []string{"https://claude.ai", "https://chatgpt.com"}

// parseOrigin writes an origin as browsers send it.
func parseOrigin(text string) (string, error) {
	if text == anyOrigin {
		return text, nil
	}
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || u.Scheme == "" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(text, "*?#@") {
		return "", fmt.Errorf("%q is not an origin: write a scheme and a host, such as https://app.example.org, or * alone", text)
	}
	if u.Scheme == "http" && u.Port() == "80" || u.Scheme == "https" && u.Port() == "443" {
		u.Host = strings.TrimSuffix(u.Host, ":"+u.Port())
	}
	return u.Scheme + "://" + u.Host, nil
}

// allowedOrigins lists the gateway's own origin and the given ones. The Host
// header plays no part: under DNS rebinding the attacker chooses it too.
func allowedOrigins(publicURL string, given []string) ([]string, error) {
	own, err := url.Parse(publicURL)
	if err != nil {
		return nil, err
	}
	if len(given) == 0 {
		given = connectorOrigins
	}
	origins := append([]string{own.Scheme + "://" + own.Host}, given...)
	if own.Hostname() == "localhost" && own.Port() != "" {
		origins = append(origins, own.Scheme+"://"+net.JoinHostPort("127.0.0.1", own.Port()))
	}
	for i := range origins {
		if origins[i], err = parseOrigin(origins[i]); err != nil {
			return nil, err
		}
	}
	return origins, nil
}

// Screen answers what needs no credential: a foreign origin, a CORS preflight
// and a method other than POST. It reports whether it did.
func (h *Handler) Screen(w http.ResponseWriter, r *http.Request) bool {
	header := w.Header()
	if origins := r.Header["Origin"]; origins != nil {
		if !slices.Contains(h.origins, origins[0]) && !slices.Contains(h.origins, anyOrigin) {
			h.refuse(w, nil, mcpwire.Refused(http.StatusForbidden, lang.Text{
				EN: "Pages from %.128q may not call this server. The operator can permit them with allow_origin.",
				ZH: "来自 %.128q 的网页不能调用本服务。管理员可以用 allow_origin 放行。",
			}.Format(origins[0])))
			return true
		}
		header.Set("Access-Control-Allow-Origin", origins[0])
		header.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After, X-Request-Id")
		header.Set("Vary", "Origin")
	}

	switch r.Method {
	case http.MethodPost:
		return false
	case http.MethodOptions:
		header.Set("Allow", http.MethodPost)
		header.Set("Access-Control-Allow-Methods", http.MethodPost)
		// Echoed, because the names of Mcp-Param-* headers cannot be listed.
		header["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
		header.Set("Access-Control-Max-Age", "7200")
		w.WriteHeader(http.StatusNoContent)
	default:
		header.Set("Allow", http.MethodPost)
		h.refuse(w, nil, mcpwire.Refused(http.StatusMethodNotAllowed, lang.Text{
			EN: "This is an MCP endpoint (Streamable HTTP). Send JSON-RPC with POST.",
			ZH: "这是 MCP 端点（Streamable HTTP），请用 POST 发送 JSON-RPC。",
		}))
	}
	return true
}
