package wellknown

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() { httpcaddyfile.RegisterHandlerDirective("well_known", parseCaddyfile) }

// parseCaddyfile sets up the handler from Caddyfile tokens. Syntax:
//
//	well_known [<matcher>]
func parseCaddyfile(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	if h.Next(); h.NextArg() || h.NextBlock(0) {
		return nil, h.Err("well_known takes no options")
	}
	return new(Handler), nil
}
