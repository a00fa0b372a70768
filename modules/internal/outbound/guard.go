package outbound

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"code.dny.dev/ssrf"
)

// Reason says why the guard refused a destination.
type Reason string

// The guard's reasons.
const (
	NotPublic   Reason = "not a public address"
	FakeIP      Reason = "an address in 198.18.0.0/15, as given out by a proxy in fake-IP mode"
	NotWebPort  Reason = "not a web port"
	OwnListener Reason = "the gateway's own listener"
)

// RefusedError is the guard's refusal. Its text holds no address.
type RefusedError struct{ Reason Reason }

func (e *RefusedError) Error() string { return "address not allowed: " + string(e.Reason) }

var (
	webPorts    = []uint16{80, 443, 8080, 8443}
	fakeIPRange = netip.MustParsePrefix("198.18.0.0/15")
	nat64Range  = netip.MustParsePrefix("64:ff9b::/96")

	// Azure's host agent looks public, so the IANA tables miss it.
	publicRanges = ssrf.New(ssrf.WithDeniedV4Prefixes(netip.MustParsePrefix("168.63.129.16/32")))
)

// ParseNetwork reads a CIDR range, or a single address as a range of one.
func ParseNetwork(s string) (netip.Prefix, error) {
	s = strings.TrimSpace(s)
	if addr, err := netip.ParseAddr(s); err == nil {
		addr = canonical(addr)
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(s)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not an address or a CIDR range such as 10.1.0.0/16", s)
	}
	return prefix.Masked(), nil
}

type guard struct {
	allow      []netip.Prefix
	listeners  func() []string
	localAddrs func() []netip.Addr
}

// control judges the resolved address at the moment of connecting, which covers
// redirects, names that change their answer and odd spellings of an address.
func (g *guard) control(_, address string, _ syscall.RawConn) error {
	dest, err := netip.ParseAddrPort(address)
	if err != nil {
		return &RefusedError{NotPublic}
	}
	return g.check(dest)
}

func (g *guard) check(dest netip.AddrPort) error {
	addr := canonical(dest.Addr())
	if addr.IsUnspecified() { // reaches loopback, whatever range it seems to be in
		return &RefusedError{NotPublic}
	}
	local := addr.IsLoopback() || slices.Contains(g.localAddrs(), addr)
	allowed := containsAddr(g.allow, addr)
	switch {
	case !allowed && fakeIPRange.Contains(addr):
		return &RefusedError{FakeIP}
	case !allowed && !isPublic(addr):
		return &RefusedError{NotPublic}
	case local && g.listensOn(addr, dest.Port()):
		return &RefusedError{OwnListener}
	case allowed:
		return nil
	case local: // other services on this machine may trust its own address
		return &RefusedError{NotPublic}
	}
	return checkPort(dest.Port())
}

func checkPort(port uint16) error {
	if !slices.Contains(webPorts, port) {
		return &RefusedError{NotWebPort}
	}
	return nil
}

func isPublic(addr netip.Addr) bool {
	if nat64Range.Contains(addr) { // how an IPv6-only host reaches IPv4 sites
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return publicRanges.SafeAddr(addr) == nil
}

// listensOn reports whether the gateway listens on a port of a local address.
// A listener given by name counts for every local address.
func (g *guard) listensOn(addr netip.Addr, port uint16) bool {
	if g.listeners == nil {
		return false
	}
	for _, listener := range g.listeners() {
		host, listenPort, err := net.SplitHostPort(listener)
		if err != nil || listenPort != strconv.Itoa(int(port)) {
			continue
		}
		bound, err := netip.ParseAddr(host)
		if err != nil || bound.IsUnspecified() || canonical(bound) == addr {
			return true
		}
	}
	return false
}

// canonical drops the IPv4 mapping and the zone, with which no range matches.
func canonical(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

func containsAddr(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func interfaceAddrs() []netip.Addr {
	found, _ := net.InterfaceAddrs() // where that is forbidden, only loopback counts as local
	addrs := make([]netip.Addr, 0, len(found))
	for _, a := range found {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			addrs = append(addrs, canonical(prefix.Addr()))
		}
	}
	return addrs
}
