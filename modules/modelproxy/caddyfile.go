package modelproxy

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/scirouter/scirouter/internal/setting"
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
	parsers := setting.Parsers{
		"usage_wait": setting.Duration(&h.UsageWait),
		"max_reply":  setting.Size(&h.MaxReply, "64MiB"),
		"transport":  h.parseTransport,
	}
	for d.NextBlock(0) {
		parse, ok := parsers[d.Val()]
		if !ok {
			return d.Err(usage)
		}
		if err := parse(d); err != nil {
			return err
		}
	}
	return nil
}

func (h *Handler) parseTransport(d *caddyfile.Dispenser) error {
	if !d.NextArg() || d.Val() != "http" {
		return d.Err("the only transport is `transport http { … }`")
	}
	h.Transport = new(reverseproxy.HTTPTransport)
	return h.Transport.UnmarshalCaddyfile(d.NewFromNextSegment())
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
