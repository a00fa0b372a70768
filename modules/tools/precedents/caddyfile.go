package precedents

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/scirouter/scirouter/modules/tools/internal/research"
)

// UnmarshalCaddyfile implements caddyfile.Unmarshaler.
//
//	tool find_precedents {
//		max_papers <count>
//		user_rate <count>/<window>
//		cache_ttl <duration>
//	}
func (t *Tool) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	return research.ParseBlock(d, map[string]research.Setting{
		"max_papers": research.Count(&t.MaxPapers),
		"user_rate":  research.Rate(&t.UserRate),
		"cache_ttl":  research.Lifetime(&t.CacheTTL),
	})
}

var _ caddyfile.Unmarshaler = (*Tool)(nil)
