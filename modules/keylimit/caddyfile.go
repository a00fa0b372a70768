package keylimit

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/scirouter/scirouter/modules/internal/limit"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("key_limit", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := new(Handler)
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
}

// UnmarshalCaddyfile reads the directive:
//
//	key_limit [<matcher>] {
//		rate <count>/<window>
//		tool_rate <count>/<window>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	const usage = "key_limit takes a block with `rate COUNT/WINDOW` and `tool_rate COUNT/WINDOW`"
	if d.Next(); d.NextArg() {
		return d.Err(usage)
	}
	for d.NextBlock(0) {
		var text string
		rate := map[string]*limit.Rate{"rate": &h.Rate, "tool_rate": &h.ToolRate}[d.Val()]
		if rate == nil || !d.AllArgs(&text) {
			return d.Err(usage)
		}
		if err := rate.UnmarshalText([]byte(text)); err != nil {
			return d.WrapErr(err)
		}
	}
	return nil
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
