package brotli

import (
	"strconv"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

// UnmarshalCaddyfile sets up the encoding from Caddyfile tokens. Syntax:
//
//	encode {
//		br [<level>]
//	}
func (e *Encoding) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next() // the encoding's name
	if !d.NextArg() {
		return nil
	}
	level, err := strconv.Atoi(d.Val())
	if err != nil {
		return d.Errf("br level %q is not a whole number", d.Val())
	}
	if err := checkLevel(level); err != nil {
		return d.WrapErr(err)
	}
	if d.NextArg() {
		return d.ArgErr()
	}
	e.Level = level
	return nil
}
