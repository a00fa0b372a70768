package websearch

import (
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/scirouter/scirouter/modules/tools/internal/research"
)

// UnmarshalCaddyfile implements caddyfile.Unmarshaler.
//
//	tool web_search {
//		backend <name> {
//			url <url>
//			key <key>
//			rate <count>/<window>
//			timeout <duration>
//		}
//		kinds web|scholar|news...
//		results <count>
//		cache_ttl <duration>
//	}
func (t *Tool) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	return research.ParseBlock(d, map[string]research.Setting{
		"backend":   t.parseBackend,
		"kinds":     t.parseKinds,
		"results":   research.Count(&t.Results),
		"cache_ttl": research.Lifetime(&t.CacheTTL),
	})
}

func (t *Tool) parseBackend(d *caddyfile.Dispenser) error {
	const namespace = "scirouter.search"
	var known []string
	for _, module := range caddy.GetModules(namespace) {
		known = append(known, module.ID.Name())
	}
	if !d.NextArg() || !slices.Contains(known, d.Val()) {
		return d.Errf("backend takes one of: %s", strings.Join(known, ", "))
	}
	name := d.Val()
	backend, err := caddyfile.UnmarshalModule(d, namespace+"."+name)
	if err != nil {
		return err
	}
	t.BackendsRaw = append(t.BackendsRaw, caddyconfig.JSONModuleObject(backend, "backend", name, nil))
	return nil
}

func (t *Tool) parseKinds(d *caddyfile.Dispenser) error {
	kinds := d.RemainingArgs()
	if len(kinds) == 0 {
		return d.Err("kinds takes one or more of web, scholar and news")
	}
	for _, kind := range kinds {
		t.Kinds = append(t.Kinds, Kind(kind))
	}
	return nil
}

var _ caddyfile.Unmarshaler = (*Tool)(nil)
