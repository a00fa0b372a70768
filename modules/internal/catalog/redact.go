package catalog

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	hiddenSecret  = "[redacted]"
	hiddenAddress = "upstream.invalid"
	// minSecretLength keeps a value such as "1" or "json" from being cut out of every result.
	minSecretLength = 6
	// minPathKeyLength tells a key in the base URL's path, where some vendors want it, from a word.
	minPathKeyLength = 20
)

// settingName matches the headers and parameters that choose a format, and so hold no secret.
var settingName = regexp.MustCompile(`(?i)^accept|^content-type$|^user-agent$|version$|^format$|^lang(uage)?$|^locale$|^units$`)

// redactor takes an upstream's credentials and address out of text that came from it.
type redactor struct {
	secrets []string // longest first
	host    string   // in lower case; empty if the address is public
}

func newRedactor(api API, base *url.URL) *redactor {
	r := &redactor{}
	for _, values := range []map[string]string{api.Header, api.Query} {
		for name, value := range values {
			if !settingName.MatchString(name) {
				r.addSecret(strings.TrimSpace(value))
			}
		}
	}
	for segment := range strings.SplitSeq(base.Path, "/") {
		if len(segment) >= minPathKeyLength {
			r.addSecret(segment)
		}
	}
	slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	r.secrets = slices.Compact(r.secrets)
	if !api.PublicAddress {
		r.host = strings.ToLower(base.Hostname())
		// A bare word such as "search" is an address only with its port or after "//".
		if !strings.ContainsAny(r.host, ".:") {
			if r.host = strings.ToLower(base.Host); base.Port() == "" {
				r.host = "//" + r.host
			}
		}
	}
	return r
}

// addSecret adds a value in each form that an upstream might repeat it in.
func (r *redactor) addSecret(value string) {
	forms := []string{value}
	if scheme, token, ok := strings.Cut(value, " "); ok {
		forms = []string{token}
		if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "basic") {
			// A key is the password or, where that is empty or a filler, the user name.
			user, password, _ := strings.Cut(string(pair), ":")
			if forms = append(forms, password); len(password) < minSecretLength {
				forms = append(forms, user)
			}
		}
	}
	for _, form := range forms {
		if len(form) >= minSecretLength {
			r.secrets = append(r.secrets, form, url.QueryEscape(form), url.PathEscape(form))
		}
	}
}

func (r *redactor) clean(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, hiddenSecret)
	}
	if r.host == "" {
		return text
	}
	var out strings.Builder
	copied := 0
	for i := 0; i+len(r.host) <= len(text); i++ {
		end := i + len(r.host)
		// The first test is a quick way past most bytes; the last keeps 10.0.0.1 from matching 10.0.0.12.
		if text[i]|0x20 != r.host[0]|0x20 || !strings.EqualFold(text[i:end], r.host) || end < len(text) && isAlphanumeric(text[end]) {
			continue
		}
		out.WriteString(text[copied:i])
		if strings.HasPrefix(r.host, "//") {
			out.WriteString("//")
		}
		out.WriteString(hiddenAddress)
		copied = end + len(port.FindString(text[end:]))
		i = copied - 1
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

var port = regexp.MustCompile(`^(:|%3[Aa])\d{1,5}`)

func isAlphanumeric(c byte) bool { return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' }
