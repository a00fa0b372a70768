package mcp_test

import (
	"encoding/json"
	"net/http/httptest"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/site"
)

// start runs a gateway that may read a stand-in site, and returns that site's address.
func start(t *testing.T, options gateway.Options) (g *gateway.Gateway, pages string) {
	server := httptest.NewServer(site.New())
	t.Cleanup(server.Close)
	options.Extra += "\ntool fetch_page {\nallow_network 127.0.0.1/32\n}"
	return gateway.Start(t, options), server.URL
}

// limitedKey runs out at the last call of script.
func limitedKey(t *testing.T, g *gateway.Gateway) string {
	return g.NewKey(t, "--tool-rate", "2/1h").Key
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// recode reads a JSON value, decoded or raw, into another type.
func recode(t *testing.T, value, into any) {
	t.Helper()
	if err := json.Unmarshal(encode(t, value), into); err != nil {
		t.Fatalf("%v: %s", err, encode(t, value))
	}
}
