package responsecache

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/scirouter/scirouter/internal/setting"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("response_cache", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := new(Handler)
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
}

// UnmarshalCaddyfile reads the directive:
//
//	response_cache [<matcher>] {
//		ttl <duration>
//		max_reply <size>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	return setting.Block(d, setting.Parsers{
		"ttl":       setting.Duration(&h.TTL),
		"max_reply": setting.Size(&h.MaxReply, "8MiB"),
	})
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
