package idempotency

import (
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/dustin/go-humanize"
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
	const usage = "idempotency takes a block with values above zero, such as `wait 3m` and `max_reply 32MiB`"
	if d.Next(); d.NextArg() {
		return d.Err(usage)
	}
	for d.NextBlock(0) {
		name, value := d.Val(), strings.Join(d.RemainingArgs(), " ")
		if wait, _ := caddy.ParseDuration(value); name == "wait" && wait > 0 {
			h.Wait = caddy.Duration(wait)
		} else if size, _ := humanize.ParseBytes(value); name == "max_reply" && int64(size) > 0 {
			h.MaxReply = int64(size)
		} else {
			return d.Err(usage)
		}
	}
	return nil
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
