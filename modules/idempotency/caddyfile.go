package idempotency

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/scirouter/scirouter/internal/setting"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("idempotency", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := new(Handler)
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
}

// UnmarshalCaddyfile reads the directive:
//
//	idempotency [<matcher>] {
//		wait <duration>
//		max_reply <size>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	return setting.Block(d, setting.Parsers{
		"wait":      setting.Duration(&h.Wait),
		"max_reply": setting.Size(&h.MaxReply, "32MiB"),
	})
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
