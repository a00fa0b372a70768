// Package brotli adds the br encoding to Caddy's encode handler.
package brotli

import (
	"fmt"

	"github.com/andybalholm/brotli"
	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/encode"
)

const (
	defaultLevel = 4

	// windowBits gives a window of 256 KiB. The library's 4 MiB would be
	// held by every open response, and API replies are rarely that long.
	windowBits = 18
)

func init() {
	caddy.RegisterModule(Encoding{})
}

// Encoding compresses responses with Brotli. The encode handler pools its
// writers, and a flush sends everything written so far.
type Encoding struct {
	// From 1 (fastest) to 11 (smallest). Default: 4. Levels above 6 are too
	// slow for replies that are made for each request.
	Level int `json:"level,omitempty"`
}

// CaddyModule returns the Caddy module information.
func (Encoding) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "http.encoders.br",
		New: func() caddy.Module { return new(Encoding) },
	}
}

// Provision applies the default level and checks a given one.
func (e *Encoding) Provision(caddy.Context) error {
	if e.Level == 0 {
		e.Level = defaultLevel
	}
	return checkLevel(e.Level)
}

func checkLevel(level int) error {
	if level < 1 || level > brotli.BestCompression {
		return fmt.Errorf("br level %d is out of range: use 1 to %d", level, brotli.BestCompression)
	}
	return nil
}

// AcceptEncoding returns the encoding's name in Accept-Encoding.
func (Encoding) AcceptEncoding() string { return "br" }

// NewEncoder returns a writer for the encode handler's pool.
func (e Encoding) NewEncoder() encode.Encoder {
	return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: e.Level, LGWin: windowBits})
}

// Interface guards
var (
	_ encode.Encoding       = (*Encoding)(nil)
	_ caddy.Provisioner     = (*Encoding)(nil)
	_ caddyfile.Unmarshaler = (*Encoding)(nil)
)
