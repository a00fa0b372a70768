// Package mcpcall lets a test call an MCP endpoint in one line and see the
// whole reply, HTTP status and headers included.
package mcpcall

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"testing"
)

// Version is the protocol version that a Client speaks.
const Version = "2026-07-28"

// Args are a tool's arguments.
type Args = map[string]any

// Client sends requests to one endpoint. It is safe for concurrent use.
type Client struct {
	URL    string       // such as http://localhost:8080/mcp
	Key    string       // an API key or an access token; empty sends no credential
	Header http.Header  // further headers
	HTTP   *http.Client // default: http.DefaultClient
}

// Reply is what came back. Result and Error are nil unless it was JSON-RPC.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	Result json.RawMessage
	Error  *Error

	// The members of a tools/call result.
	Text       string
	Structured json.RawMessage
	IsError    bool
}

// Error is a JSON-RPC error.
type Error struct {
	Code    int
	Message string
	Data    struct {
		RetryAfterSeconds int
		Supported         []string
		Requested         string
	}
}

// Call calls a tool. It fails the test only if no reply arrives.
func (c Client) Call(t testing.TB, tool string, args any) Reply {
	t.Helper()
	return c.request(t, "tools/call", tool, Args{"name": tool, "arguments": args})
}

// Request sends a method that takes no parameters, such as tools/list.
func (c Client) Request(t testing.TB, method string) Reply {
	t.Helper()
	return c.request(t, method, "", Args{})
}

// Tools returns the names that tools/list gives, in order.
func (c Client) Tools(t testing.TB) []string {
	t.Helper()
	reply := c.Request(t, "tools/list")
	var list struct{ Tools []struct{ Name string } }
	if err := json.Unmarshal(reply.Result, &list); err != nil {
		t.Fatalf("tools/list: HTTP %d: %s", reply.Status, reply.Body)
	}
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (c Client) request(t testing.TB, method, tool string, params Args) Reply {
	t.Helper()
	params["_meta"] = Args{
		"io.modelcontextprotocol/protocolVersion":    Version,
		"io.modelcontextprotocol/clientCapabilities": Args{},
	}
	body, err := json.Marshal(Args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	if err != nil {
		t.Fatal(err)
	}
	header := http.Header{"Mcp-Protocol-Version": {Version}, "Mcp-Method": {method}}
	if tool != "" {
		header.Set("Mcp-Name", tool)
	}
	maps.Copy(header, c.Header)
	c.Header = header
	return c.Post(t, body)
}

// Post sends a body as it is, with no protocol header but those in c.Header.
func (c Client) Post(t testing.TB, body []byte) Reply {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if c.Key != "" {
		req.Header.Set("Authorization", "Bearer "+c.Key)
	}
	maps.Copy(req.Header, c.Header)
	res, err := cmp.Or(c.HTTP, http.DefaultClient).Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = res.Body.Close() }()
	reply := Reply{Status: res.StatusCode, Header: res.Header}
	if reply.Body, err = io.ReadAll(res.Body); err != nil {
		t.Fatal(err)
	}
	reply.parse()
	return reply
}

func (r *Reply) parse() {
	var message struct {
		JSONRPC string
		Result  json.RawMessage
		Error   *Error
	}
	if json.Unmarshal(r.Body, &message) != nil || message.JSONRPC != "2.0" {
		return
	}
	r.Result, r.Error = message.Result, message.Error
	var result struct {
		Content           []struct{ Text string }
		StructuredContent json.RawMessage
		IsError           bool
	}
	if json.Unmarshal(r.Result, &result) == nil && len(result.Content) > 0 {
		r.Text, r.Structured, r.IsError = result.Content[0].Text, result.StructuredContent, result.IsError
	}
}

// Decode reads the structured content of a successful call into v, and fails
// the test for any other reply.
func (r Reply) Decode(t testing.TB, v any) {
	t.Helper()
	if r.IsError || r.Structured == nil {
		t.Fatalf("the call did not succeed: HTTP %d: %s", r.Status, r.Body)
	}
	if err := json.Unmarshal(r.Structured, v); err != nil {
		t.Fatalf("structuredContent: %v: %s", err, r.Structured)
	}
}
