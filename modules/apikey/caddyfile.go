package apikey

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("api_key", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := new(Handler)
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
}

// UnmarshalCaddyfile reads the directive:
//
//	api_key [<matcher>] [optional] {
//		refusal_rate <count>/<window>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	for d.NextArg() {
		if h.Optional = d.Val() == "optional"; !h.Optional {
			return d.Err("write `api_key` or `api_key optional`; keys are made with `caddy scirouter key create`")
		}
	}
	for d.NextBlock(0) {
		var rate string
		if d.Val() != "refusal_rate" || !d.AllArgs(&rate) {
			return d.Err("the one option of api_key is `refusal_rate COUNT/WINDOW`")
		}
		if err := h.RefusalRate.UnmarshalText([]byte(rate)); err != nil {
			return d.WrapErr(err)
		}
	}
	return nil
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
