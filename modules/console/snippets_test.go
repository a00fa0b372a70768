package console

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestJSONSnippetsAreJSON(t *testing.T) {
	s := snippets{Name: "scirouter", URL: `https://gateway.example/a"b/mcp`}
	for _, snippet := range []string{s.Cursor(), s.OpenAI(), s.Anthropic()} {
		if !json.Valid([]byte(snippet)) || !strings.Contains(snippet, `"https://gateway.example/a\"b/mcp"`) {
			t.Errorf("not JSON with the address:\n%s", snippet)
		}
	}
}

func TestShellQuote(t *testing.T) {
	for text, want := range map[string]string{
		"https://gateway.example:8443/mcp": "https://gateway.example:8443/mcp",
		"http://[::1]/mcp":                 "'http://[::1]/mcp'",
		"it's $HOME":                       `'it'\''s $HOME'`,
		"":                                 "''",
	} {
		if got := shellQuote(text); got != want {
			t.Errorf("shellQuote(%q) = %s, want %s", text, got, want)
		}
	}
}
