package publicsite

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/quic-go/quic-go/http3"
)

// claimHTTP3 takes HTTP/3 out of the protocols that Caddy serves on the server's
// lasting sockets, and returns the addresses where a quicSocket must serve it instead.
func claimHTTP3(app *caddyhttp.App, server *caddyhttp.Server) (claimed []caddy.NetworkAddress) {
	if len(server.TLSConnPolicies) == 0 || screensCallers(server) || wrapsPackets(server) {
		return nil
	}
	if server.ListenProtocols == nil {
		server.ListenProtocols = make([][]string, len(server.Listen))
	}
	for i, listen := range server.Listen {
		address, err := caddy.ParseNetworkAddress(listen)
		if err != nil || !strings.HasPrefix(address.Network, lasting) || address.StartPort == 0 {
			continue
		}
		all := server.ListenProtocols[i]
		if all == nil {
			all = server.Protocols
		}
		// A quicSocket opens and closes with its TCP socket, so there must be one.
		overTCP := slices.DeleteFunc(slices.Clone(all), func(protocol string) bool { return protocol == "h3" })
		if len(overTCP) == len(all) || len(overTCP) == 0 {
			continue
		}
		server.ListenProtocols[i] = overTCP
		for _, single := range address.Expand() {
			if int(single.StartPort) != cmp.Or(app.HTTPPort, caddyhttp.DefaultHTTPPort) { // never has TLS
				claimed = append(claimed, single)
			}
		}
	}
	return claimed
}

// claimantOfHTTP3 returns the server, if any, that claimed the address in the configuration that is starting.
func claimantOfHTTP3(ctx context.Context, address caddy.NetworkAddress) *caddyhttp.Server {
	if starting, ok := ctx.(caddy.Context); ok {
		_, candidates := handoversIn(starting)
		for _, h := range candidates {
			if slices.Contains(h.http3, address) {
				return h.server
			}
		}
	}
	return nil
}

// wrapsPackets is also true when it cannot tell. Only Caddy can apply packet wrappers, and it does not show them.
func wrapsPackets(server *caddyhttp.Server) bool {
	wrappers := reflect.ValueOf(server).Elem().FieldByName("packetConnWrappers")
	return wrappers.Kind() != reflect.Slice || wrappers.Len() > 0
}

// altSvc is the header that Caddy would send to announce HTTP/3 at these addresses.
func altSvc(addresses []caddy.NetworkAddress) string {
	var services []string
	for _, address := range addresses {
		services = append(services, fmt.Sprintf(`%s=":%d"; ma=2592000`, http3.NextProtoH3, address.StartPort))
	}
	return strings.Join(slices.Compact(services), ",")
}
