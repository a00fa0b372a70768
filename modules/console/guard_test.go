package console

import (
	"strings"
	"testing"
)

func TestReturnPathStaysInTheConsole(t *testing.T) {
	for _, next := range []string{
		"/console/keys",
		"/console/oauth/authorize?redirect_uri=https%3A%2F%2Fapp.example%2Fcb&state=a+b/../%5C",
		"/console/oauth/authorize?state=" + strings.Repeat("s", 8<<10),
	} {
		if got := returnPath(next); got != next {
			t.Errorf("returnPath(%.80q) = %.80q", next, got)
		}
	}
	for _, next := range []string{
		"", "https://other.example/console/", "//other.example/console/", `/\other.example`, "javascript:alert(1)",
		" /console/keys", "/consoles", "/v1/models", "/console/../v1", "/console/%2e%2e/v1", `/console/..\..\/other.example`,
		"/console/..//other.example", "/console/\t../x", "/console/keys\r\nSet-Cookie: a=b", "/console/?a=\xff",
		"/console/keys?" + strings.Repeat("s", maxReturnBytes),
	} {
		if got := returnPath(next); got != homePath {
			t.Errorf("returnPath(%.80q) = %.80q", next, got)
		}
	}
}
