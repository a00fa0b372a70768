package toolloop

import (
	"strconv"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/dustin/go-humanize"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("tool_loop", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := new(Handler)
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
}

// UnmarshalCaddyfile reads the directive:
//
//	tool_loop [<matcher>] [<tool>...] {
//		rounds        <default> [<most>]
//		max_calls     <count>
//		max_tool_text <size>
//		max_duration  <duration>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	h.Tools = d.RemainingArgs()
	for d.NextBlock(0) {
		if option := d.Val(); !h.parseOption(option, d.RemainingArgs()) {
			return d.Errf("tool_loop cannot use this %s line; it takes `rounds 6 [30]`, `max_calls 16`, `max_tool_text 512KiB` and `max_duration 8m`, each above zero", option)
		}
	}
	return nil
}

func (h *Handler) parseOption(option string, args []string) (ok bool) {
	count := func(text string, value *int) bool {
		var err error
		*value, err = strconv.Atoi(text)
		return err == nil && *value > 0
	}
	switch {
	case option == "rounds" && len(args) == 2:
		return count(args[0], &h.Rounds) && count(args[1], &h.MaxRounds)
	case len(args) != 1:
		return false
	case option == "rounds":
		return count(args[0], &h.Rounds)
	case option == "max_calls":
		return count(args[0], &h.MaxCalls)
	case option == "max_tool_text":
		size, err := humanize.ParseBytes(args[0])
		h.MaxToolText = int64(size)
		return err == nil && h.MaxToolText > 0
	case option == "max_duration":
		duration, err := caddy.ParseDuration(args[0])
		h.MaxDuration = caddy.Duration(duration)
		return err == nil && duration > 0
	}
	return false
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
