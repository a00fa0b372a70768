package oauthtoken

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("oauth_token", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := new(Handler)
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
}

// UnmarshalCaddyfile reads the directive:
//
//	oauth_token [<matcher>] {
//		resource <path...>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	const usage = "oauth_token takes only a block with `resource PATH...`; other settings go in the scirouter block's oauth"
	if d.Next(); d.NextArg() {
		return d.Err(usage)
	}
	for d.NextBlock(0) {
		if d.Val() != "resource" || d.CountRemainingArgs() == 0 {
			return d.Err(usage)
		}
		h.Resources = append(h.Resources, d.RemainingArgs()...)
	}
	return nil
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
