package responsecache

import (
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/dustin/go-humanize"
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
	const usage = "response_cache takes a block with values above zero, such as `ttl 5m` and `max_reply 8MiB`"
	if d.Next(); d.NextArg() {
		return d.Err(usage)
	}
	for d.NextBlock(0) {
		name, value := d.Val(), strings.Join(d.RemainingArgs(), " ")
		if ttl, _ := caddy.ParseDuration(value); name == "ttl" && ttl > 0 {
			h.TTL = caddy.Duration(ttl)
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
