package fetchpage

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/dustin/go-humanize"

	"github.com/scirouter/scirouter/modules/internal/limit"
	"github.com/scirouter/scirouter/modules/internal/outbound"
)

// UnmarshalCaddyfile sets up the tool from Caddyfile tokens. Syntax:
//
//	tool fetch_page {
//		deny_site        <domain|address|cidr>...
//		allow_network    <address|cidr>...
//		site_rate        <count>/<window>
//		site_concurrency <count>
//		max_size         <size>
//		max_pdf_size     <size>
//		max_chars        <count>
//		timeout          <duration>
//		cache_ttl        <duration>
//	}
func (t *Tool) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if d.NextArg() {
		return d.ArgErr()
	}
	for d.NextBlock(0) {
		option := d.Val()
		if err := t.set(option, d.RemainingArgs()); err != nil {
			return d.Errf("%s: %v", option, err)
		}
	}
	return nil
}

func (t *Tool) set(option string, args []string) (err error) {
	value := strings.Join(args, " ")
	switch option {
	case "deny_site":
		t.DenySites, err = appendList(t.DenySites, value, func(site string) error {
			_, err := outbound.ParseHosts([]string{site})
			return err
		})
	case "allow_network":
		t.AllowNetworks, err = appendList(t.AllowNetworks, value, func(network string) error {
			_, err := outbound.ParseNetwork(network)
			return err
		})
	case "site_rate":
		t.SiteRate, err = limit.ParseRate(value)
	case "site_concurrency":
		t.SiteConcurrency, err = parseCount(value)
	case "max_chars":
		t.MaxChars, err = parseCount(value)
	case "max_size":
		t.MaxSize, err = parseSize(value)
	case "max_pdf_size":
		t.MaxPDFSize, err = parseSize(value)
	case "timeout":
		t.Timeout, err = parseDuration(value)
	case "cache_ttl":
		t.CacheTTL, err = parseDuration(value)
	default:
		return errors.New("fetch_page has no such option; it has deny_site, allow_network, site_rate, site_concurrency, " +
			"max_size, max_pdf_size, max_chars, timeout and cache_ttl")
	}
	return err
}

func appendList(list []string, value string, check func(string) error) ([]string, error) {
	items := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" ,，、", r) })
	if len(items) == 0 {
		return nil, errors.New("give at least one value")
	}
	for _, item := range items {
		if err := check(item); err != nil {
			return nil, err
		}
	}
	return append(list, items...), nil
}

func parseCount(value string) (int, error) {
	count, err := strconv.Atoi(value)
	if err != nil || count < 1 {
		return 0, errors.New("give a whole number above zero")
	}
	return count, nil
}

func parseSize(value string) (int64, error) {
	size, err := humanize.ParseBytes(value)
	if err != nil || size < 1 || size > math.MaxInt64 {
		return 0, errors.New("give a size such as 10MiB")
	}
	return int64(size), nil
}

func parseDuration(value string) (caddy.Duration, error) {
	duration, err := caddy.ParseDuration(value)
	if err != nil || duration <= 0 {
		return 0, errors.New("give a duration above zero, such as 30s")
	}
	return caddy.Duration(duration), nil
}
