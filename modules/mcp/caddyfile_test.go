package mcp

import (
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

func TestCaddyfileMistakesNameTheRemedy(t *testing.T) {
	for option, want := range map[string]string{
		"allow_origin notebook.example.org":     "write a scheme and a host",
		"allow_origin https://example.org/page": "write a scheme and a host",
		"allow_origin https://*.example.org":    "or * alone",
		"allow_origin":                          "allow_origin ORIGIN",
		"instructions two words":                "instructions TEXT",
		"max_body lots":                         "a size such as 1MiB",
		"max_body 1TiB":                         "below",
		"strict":                                "strict_meta",
	} {
		err := new(Handler).UnmarshalCaddyfile(caddyfile.NewTestDispenser("mcp {\n" + option + "\n}"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "Testfile:2") {
			t.Errorf("%s: got %v, want its line and %q", option, err, want)
		}
	}
}
