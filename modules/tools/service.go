package tools

import (
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/scirouter/scirouter/modules/internal/source"
)

// ServiceConfig is what an operator can set for a source or a search back end.
type ServiceConfig struct {
	// URL replaces the scheme and host of all the service's requests. Their
	// paths stay, behind the URL's own if it has one. It may hold placeholders.
	URL string `json:"url,omitempty"`

	// Key is the operator's key for the service, best given as {env.NAME}.
	Key string `json:"key,omitempty"`

	// Rate, such as "10/1s", holds for the whole deployment. The default is
	// what the service allows.
	Rate Rate `json:"rate,omitzero"`

	// Timeout bounds one call to the service, with its waits for the rate.
	Timeout caddy.Duration `json:"timeout,omitempty"`
}

// UnmarshalCaddyfile implements caddyfile.Unmarshaler.
//
//	<name> {
//		url <url>
//		key <key>
//		rate <count>/<window>
//		timeout <duration>
//	}
func (c *ServiceConfig) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	name := d.Val()
	if d.NextArg() { // not quoted back, as it may be a key
		return d.Errf("%s takes its settings in a block: url, key, rate, timeout", name)
	}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		option, value := d.Val(), ""
		if !d.AllArgs(&value) {
			return d.Errf("each setting of %s is a name and one value: url, key, rate or timeout", name)
		}
		var err error
		switch option {
		case "url":
			c.URL = value
		case "key":
			c.Key = value
		case "rate":
			err = c.Rate.UnmarshalText([]byte(value))
		case "timeout":
			timeout, parseErr := caddy.ParseDuration(value)
			if parseErr != nil || timeout <= 0 {
				return d.Errf("timeout %q is not a duration such as 20s", value)
			}
			c.Timeout = caddy.Duration(timeout)
		default:
			return d.Errf("%s has no setting %q: use url, key, rate or timeout", name, option)
		}
		if err != nil {
			return d.WrapErr(err)
		}
	}
	return nil
}

// Builtin returns the settings, with placeholders filled in, for the gateway's
// own use. Their type is internal, and may change.
func (c *ServiceConfig) Builtin() source.Settings {
	expand := func(setting string) string {
		return strings.Trim(caddy.NewReplacer().ReplaceKnown(setting, ""), " \t\r\n\uFEFF")
	}
	return source.Settings{URL: expand(c.URL), Key: expand(c.Key), Rate: c.Rate, Timeout: time.Duration(c.Timeout)}
}

var _ caddyfile.Unmarshaler = (*ServiceConfig)(nil)
