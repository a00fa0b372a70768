package app

import (
	"net/http"
	"net/netip"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// ClientAddress returns the address that a caller with no key is counted under,
// by Caddy's trusted_proxies. An IPv6 address counts as its /64, which one host usually owns.
func ClientAddress(r *http.Request) string {
	text, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	address, err := netip.ParseAddr(text)
	if address = address.Unmap(); err != nil || address.Is4() {
		return text
	}
	return netip.PrefixFrom(address, 64).Masked().String()
}

// Bearer returns the bearer credential of a request, or "".
func Bearer(r *http.Request) string {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(bearer)
}
