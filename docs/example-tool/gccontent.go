// Package gccontent is an example of a tool that lives outside SciRouter.
package gccontent

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/scirouter/scirouter/modules/tools"
)

func init() {
	caddy.RegisterModule(Tool{})
}

// Tool reports the share of G and C in a nucleotide sequence.
type Tool struct {
	// The longest sequence, in characters. Default: 100,000.
	MaxLength int `json:"max_length,omitempty"`
}

// CaddyModule returns the Caddy module information.
func (Tool) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "scirouter.tools.gc_content",
		New: func() caddy.Module { return &Tool{MaxLength: 100_000} },
	}
}

// Spec describes the tool. The gateway checks each call against it.
func (t *Tool) Spec() tools.Spec {
	return tools.Spec{
		Name:  "gc_content",
		Title: tools.Text{EN: "GC content", ZH: "GC 含量"},
		Description: tools.Text{
			EN: "Count the bases of a DNA or RNA sequence and give its GC content. Use it instead of counting by eye.",
			ZH: "统计 DNA 或 RNA 序列的碱基数和 GC 含量。请用它代替目测计数。",
		},
		Params: []tools.Param{{
			Name: "sequence", Type: tools.String, Required: true, MaxLength: t.MaxLength,
			Description: tools.Text{EN: "The letters A, C, G, T and U. White space is ignored.", ZH: "由 A、C、G、T、U 组成，空白会被忽略。"},
		}},
		Output: json.RawMessage(`{"type":"object","required":["bases","gcPercent"],
			"properties":{"bases":{"type":"integer"},"gcPercent":{"type":"number"}}}`),
		Annotations: tools.Annotations{ReadOnly: true, Idempotent: true},
		Tier:        tools.TierOff, // nothing leaves the gateway
	}
}

type content struct {
	Bases     int     `json:"bases"`
	GCPercent float64 `json:"gcPercent"`
}

// Call counts the bases.
func (t *Tool) Call(_ context.Context, call *tools.Call) (*tools.Result, error) {
	var args struct{ Sequence string }
	if err := call.Decode(&args); err != nil {
		return nil, err
	}
	var bases, gc int
	for _, letter := range args.Sequence {
		switch unicode.ToUpper(letter) {
		case 'G', 'C':
			gc++
			bases++
		case 'A', 'T', 'U':
			bases++
		default:
			if !unicode.IsSpace(letter) {
				return nil, &tools.Failure{
					Cause:  tools.Text{EN: "The sequence has a letter that is no base", ZH: "序列里有不是碱基的字符"},
					Detail: tools.Text{EN: "%q after base %d", ZH: "%q，在第 %d 个碱基之后"}.Format(letter, bases),
				}
			}
		}
	}
	// bases is not zero: the gateway refuses a required string that is blank.
	found := content{Bases: bases, GCPercent: 100 * float64(gc) / float64(bases)}
	return &tools.Result{
		Text:       tools.Text{EN: "%d bases, %.1f%% GC", ZH: "%d 个碱基，GC 含量 %.1f%%"}.Format(found.Bases, found.GCPercent).In(call.Locale),
		Structured: found,
		Summary:    fmt.Sprintf("%d bases", bases),
	}, nil
}

// UnmarshalCaddyfile sets up the tool from Caddyfile tokens. Syntax:
//
//	tool gc_content {
//		max_length <characters>
//	}
func (t *Tool) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next() // the tool's name
	for d.NextBlock(0) {
		var value string
		if d.Val() != "max_length" || !d.AllArgs(&value) {
			return d.Err("expected max_length <characters>")
		}
		length, err := strconv.Atoi(value)
		if err != nil || length < 1 {
			return d.Errf("max_length %q is not a positive number", value)
		}
		t.MaxLength = length
	}
	return nil
}

// Interface guards
var (
	_ tools.Tool            = (*Tool)(nil)
	_ caddyfile.Unmarshaler = (*Tool)(nil)
)
