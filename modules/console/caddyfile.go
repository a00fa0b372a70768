package console

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("console", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		c := new(Console)
		return c, c.UnmarshalCaddyfile(h.Dispenser)
	})
}

// UnmarshalCaddyfile implements caddyfile.Unmarshaler. Syntax:
//
//	console
func (c *Console) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if d.NextArg() || d.NextBlock(0) {
		return d.Err("console takes no options: set sign_in in the global scirouter block")
	}
	return nil
}

var _ caddyfile.Unmarshaler = (*Console)(nil)
