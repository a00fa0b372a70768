package app

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/dustin/go-humanize"
)

func init() { httpcaddyfile.RegisterGlobalOption(appID, parseGlobalOption) }

func parseGlobalOption(d *caddyfile.Dispenser, earlier any) (any, error) {
	if earlier != nil {
		d.Next()
		return nil, d.Err("there is a scirouter block already; put these lines into it")
	}
	a := new(App)
	if err := a.UnmarshalCaddyfile(d); err != nil {
		return nil, err
	}
	return httpcaddyfile.App{Name: appID, Value: caddyconfig.JSON(a, nil)}, nil
}

// UnmarshalCaddyfile reads the global option. Of a setting that stands twice, the later counts.
//
//	scirouter {
//		public_url <url>
//		name <name>
//		locale en|zh
//		contact <address>
//		currency <label>
//		key_prefix <prefix>
//		max_keys <count>
//		first_key <key>
//		owner_password <password>
//		store sqlite [<file>] {
//			synchronous normal|full
//		}
//		store postgres <url>
//		limits memory|redis [<url>]
//		outbound_proxy <url> {
//			resolve_names
//			direct <domain|cidr...>
//		}
//		cache_size <size>
//		max_v1_body <size>
//		tool <name> {
//			...
//		}
//	}
//
// The syntax of the other blocks is with their parsers.
func (a *App) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	options := map[string]func(*caddyfile.Dispenser) error{
		"public_url":     a.parsePublicURL,
		"name":           textOption(&a.Name),
		"locale":         textOption((*string)(&a.Locale)),
		"contact":        textOption(&a.Contact),
		"currency":       textOption(&a.Currency),
		"key_prefix":     textOption(&a.KeyPrefix),
		"max_keys":       countOption(&a.MaxKeys),
		"first_key":      textOption(&a.FirstKey),
		"owner_password": textOption(&a.OwnerPassword),
		"sign_in":        a.SignIn.parse,
		"store":          a.Store.parse,
		"limits":         a.Limits.parse,
		"outbound_proxy": a.OutboundProxy.parse,
		"source":         a.parseSource,
		"billing":        a.Billing.parse,
		"oauth":          a.OAuthSettings.parse,
		"cache_size":     sizeOption(&a.CacheSize),
		"max_v1_body":    sizeOption(&a.MaxV1Body),
		"provider":       a.parseProvider,
		"model":          a.parseModel,
		"api":            a.parseAPI,
		"catalog":        a.CatalogSettings.parse,
		"tool":           a.parseTool,
	}
	d.Next()
	return parseBlock(d, options)
}

// parseBlock reads the block, if any, that ends the current line. Each option's
// parser starts on the option's name.
func parseBlock(d *caddyfile.Dispenser, options map[string]func(*caddyfile.Dispenser) error) error {
	if d.NextArg() {
		return d.Err("this line has too many values")
	}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		parse, ok := options[d.Val()]
		if !ok {
			return d.Errf("unknown option %q; use one of: %s", d.Val(), strings.Join(slices.Sorted(maps.Keys(options)), ", "))
		}
		if err := parse(d); err != nil {
			return err
		}
	}
	return nil
}

// textOption's error does not quote the line, which may hold a secret.
func textOption(value *string) func(*caddyfile.Dispenser) error {
	return func(d *caddyfile.Dispenser) error {
		if name := d.Val(); !d.AllArgs(value) {
			return d.Errf("%s takes exactly one value; put it in quotes if it has spaces", name)
		}
		return nil
	}
}

func countOption(value *int) func(*caddyfile.Dispenser) error {
	return func(d *caddyfile.Dispenser) (err error) {
		name, text := d.Val(), strings.Join(d.RemainingArgs(), " ")
		if *value, err = strconv.Atoi(text); err != nil || *value < 1 {
			return d.Errf("%s takes a whole number of 1 or more, not %q", name, text)
		}
		return nil
	}
}

func listOption(values *[]string) func(*caddyfile.Dispenser) error {
	return func(d *caddyfile.Dispenser) error {
		name, args := d.Val(), d.RemainingArgs()
		if *values = append(*values, args...); len(args) == 0 {
			return d.Errf("%s takes one value or more", name)
		}
		return nil
	}
}

func flagOption(value *bool) func(*caddyfile.Dispenser) error {
	return func(d *caddyfile.Dispenser) error {
		*value = true
		if name := d.Val(); d.NextArg() {
			return d.Errf("%s takes no value", name)
		}
		return nil
	}
}

// durationOption gives the last value that is written to all that follow it.
func durationOption(values ...*caddy.Duration) func(*caddyfile.Dispenser) error {
	return func(d *caddyfile.Dispenser) error {
		name, args := d.Val(), d.RemainingArgs()
		if len(args) == 0 || len(args) > len(values) {
			return d.Errf("%s takes a duration such as 30s, 5m or 7d", name)
		}
		for i, value := range values {
			text := args[min(i, len(args)-1)]
			duration, err := caddy.ParseDuration(text)
			if *value = caddy.Duration(duration); err != nil || duration <= 0 {
				return d.Errf("%s takes a duration such as 30s, 5m or 7d, not %q", name, text)
			}
		}
		return nil
	}
}

func sizeOption(value *int64) func(*caddyfile.Dispenser) error {
	return func(d *caddyfile.Dispenser) error {
		name, text := d.Val(), strings.Join(d.RemainingArgs(), " ")
		size, err := humanize.ParseBytes(text)
		if err != nil || size == 0 || size > math.MaxInt64 {
			return d.Errf("%s takes a size such as 64MiB, not %q", name, text)
		}
		*value = int64(size)
		return nil
	}
}

func (a *App) parsePublicURL(d *caddyfile.Dispenser) error {
	if !d.AllArgs(&a.PublicURL) {
		return d.Err("public_url takes one address; if it comes from SCIROUTER_URL, give that a value or unset it")
	}
	return nil
}

func (c *StoreConfig) parse(d *caddyfile.Dispenser) error {
	*c = StoreConfig{}
	hasAddress := d.Args(&c.Driver, &c.Address)
	if c.Driver != driverSQLite && (c.Driver != driverPostgres || !hasAddress) {
		return d.Err("write `store sqlite [FILE]` or `store postgres URL`")
	}
	return parseBlock(d, map[string]func(*caddyfile.Dispenser) error{"synchronous": textOption(&c.Synchronous)})
}

func (c *LimitsConfig) parse(d *caddyfile.Dispenser) error {
	*c = LimitsConfig{}
	hasAddress := d.Args(&c.Driver, &c.Address)
	if valid := c.Driver == "memory" && !hasAddress || c.Driver == "redis" && hasAddress; !valid || d.NextArg() {
		return d.Err("write `limits memory` or `limits redis URL`")
	}
	return nil
}

func (c *ProxyConfig) parse(d *caddyfile.Dispenser) error {
	if *c = (ProxyConfig{}); !d.Args(&c.URL) {
		return d.Err("write `outbound_proxy URL`")
	}
	return parseBlock(d, map[string]func(*caddyfile.Dispenser) error{
		"resolve_names": func(*caddyfile.Dispenser) error {
			c.ResolveNames = true
			return nil
		},
		"direct": func(d *caddyfile.Dispenser) error {
			c.Direct = append(c.Direct, d.RemainingArgs()...)
			return nil
		},
	})
}

func (a *App) parseTool(d *caddyfile.Dispenser) error {
	if !d.NextArg() {
		return d.Err("write `tool NAME { … }`")
	}
	name := d.Val()
	if !slices.Contains(toolNames(), name) {
		return d.WrapErr(unknownTool(name))
	}
	if a.ToolsRaw[name] != nil {
		return d.Errf("tool %s has a block already; put these lines into it", name)
	}
	tool, err := caddyfile.UnmarshalModule(d, toolNamespace+"."+name)
	if err != nil {
		return err
	}
	if a.ToolsRaw == nil {
		a.ToolsRaw = caddy.ModuleMap{}
	}
	a.ToolsRaw[name] = caddyconfig.JSON(tool, nil)
	return nil
}

// Interface guard
var _ caddyfile.Unmarshaler = (*App)(nil)
