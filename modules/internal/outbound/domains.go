package outbound

import (
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/idna"
)

// hostProfile maps names as browsers do, which lets underscores through.
var hostProfile = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// CanonicalHost gives a host's one spelling: lower case, punycode and no final
// dot for a name, the shortest form for an address.
func CanonicalHost(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return canonical(addr).String(), nil
	}
	name, err := hostProfile.ToASCII(host)
	name = strings.TrimRight(name, ".")
	if err != nil || name == "" || len(name) > 253 || name[0] == '.' || strings.ContainsFunc(name, notInHostName) {
		return "", fmt.Errorf("%q is not a host name", host)
	}
	return name, nil
}

func notInHostName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '.' && r != '_'
}

// Hosts is a set of domains, each with its subdomains, and of address ranges.
type Hosts struct {
	domains map[string]bool
	ranges  []netip.Prefix
}

// ParseHosts reads domains, addresses and CIDR ranges. A leading "*." or "."
// changes nothing, since a domain always stands for its subdomains too.
func ParseHosts(entries []string) (Hosts, error) {
	hosts := Hosts{domains: make(map[string]bool, len(entries))}
	for _, entry := range entries {
		if prefix, err := ParseNetwork(entry); err == nil {
			hosts.ranges = append(hosts.ranges, prefix)
			continue
		}
		name, err := CanonicalHost(strings.TrimLeft(strings.TrimSpace(entry), "*."))
		if err != nil {
			return Hosts{}, fmt.Errorf("%q is not a domain such as example.net, an address or a CIDR range: leave out any scheme, port and path", entry)
		}
		hosts.domains[name] = true
	}
	return hosts, nil
}

// Contains reports whether host, a name or an address, is in the set. It
// resolves nothing.
func (h Hosts) Contains(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return containsAddr(h.ranges, canonical(addr))
	}
	name, _ := CanonicalHost(host)
	for name != "" {
		if h.domains[name] {
			return true
		}
		_, name, _ = strings.Cut(name, ".")
	}
	return false
}
