package modelproxy

import (
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	"github.com/dustin/go-humanize"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("model_proxy", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := new(Handler)
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
}

// UnmarshalCaddyfile reads the directive:
//
//	model_proxy [<matcher>] {
//		usage_wait <duration>
//		max_reply  <size>
//		transport http {
//			...
//		}
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	const usage = "model_proxy takes a block with `usage_wait 5s`, `max_reply 64MiB` and `transport http { … }`; providers and models go in the scirouter block"
	if d.Next(); d.NextArg() {
		return d.Err(usage)
	}
	for d.NextBlock(0) {
		switch d.Val() {
		case "usage_wait":
			wait, err := caddy.ParseDuration(strings.Join(d.RemainingArgs(), " "))
			if h.UsageWait = caddy.Duration(wait); err != nil || wait <= 0 {
				return d.Err("usage_wait takes a duration above zero, such as 5s")
			}
		case "max_reply":
			size, err := humanize.ParseBytes(strings.Join(d.RemainingArgs(), " "))
			if h.MaxReply = int64(size); err != nil || h.MaxReply <= 0 {
				return d.Err("max_reply takes a size such as 64MiB")
			}
		case "transport":
			if !d.NextArg() || d.Val() != "http" {
				return d.Err("the only transport is `transport http { … }`")
			}
			h.Transport = new(reverseproxy.HTTPTransport)
			if err := h.Transport.UnmarshalCaddyfile(d.NewFromNextSegment()); err != nil {
				return err
			}
		default:
			return d.Err(usage)
		}
	}
	return nil
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
