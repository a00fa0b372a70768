package literature

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/scirouter/scirouter/modules/tools/internal/research"
)

// UnmarshalCaddyfile implements caddyfile.Unmarshaler.
//
//	tool search_literature {
//		cache_ttl <duration>
//	}
func (t *Tool) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	return research.ParseBlock(d, map[string]research.Setting{
		"cache_ttl": research.Lifetime(&t.CacheTTL),
	})
}

var _ caddyfile.Unmarshaler = (*Tool)(nil)
