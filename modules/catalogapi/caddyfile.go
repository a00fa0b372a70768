package catalogapi

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("catalog", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := new(Handler)
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
}

// UnmarshalCaddyfile reads the directive:
//
//	catalog [<matcher>] {
//		prefix <path>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	const usage = "in a site, catalog takes only a block with `prefix PATH`; its other settings go in the scirouter block"
	if d.Next(); d.NextArg() {
		return d.Err(usage)
	}
	for d.NextBlock(0) {
		if d.Val() != "prefix" || !d.AllArgs(&h.Prefix) {
			return d.Err(usage)
		}
	}
	return nil
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
