package publicsite

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func TestWhereHTTP3IsClaimed(t *testing.T) {
	const (
		site     = `"listen": [":443"], `
		anyone   = `"tls_connection_policies": [{"match": {"sni": ["a.example"]}}, {}]`
		on443    = `h3=":443"; ma=2592000`
		unsplit  = "[]"
		overTCP  = "[[h1 h2]]"
		policies = `"tls_connection_policies": `
	)
	for config, want := range map[string]struct{ leftToCaddy, altSvc string }{
		site + anyone: {overTCP, on443},
		`"listen": ["10.0.0.1:443", "10.0.0.2:443"], ` + anyone:                              {"[[h1 h2] [h1 h2]]", on443},
		`"listen": [":79-81"], ` + anyone:                                                    {overTCP, `h3=":79"; ma=2592000,h3=":81"; ma=2592000`},
		`"listen": [":443", ":8443"], "listen_protocols": [["h2", "h3"], ["h1"]], ` + anyone: {"[[h2] [h1]]", on443},
		`"listen": ["fd/3", ":0"], ` + anyone:                                                {"[[] []]", ""},
		site + `"protocols": ["h3"], ` + anyone:                                              {"[[]]", ""},
		site + `"protocols": ["h1", "h2"], ` + anyone:                                        {"[[]]", ""},
		site + policies + `[]`:                                                               {unsplit, ""},
		site + policies + `[{"client_authentication": {}}]`:                                  {unsplit, ""},
		site + policies + `[{"match": {"sni": ["a.example"]}, "drop": true}, {}]`:            {unsplit, ""},
		site + policies + `[{"match": {"remote_ip": {"ranges": ["10.0.0.0/8"]}}}]`:           {unsplit, ""},
	} {
		server := &caddyhttp.Server{Protocols: []string{"h1", "h2", "h3"}}
		if err := json.Unmarshal([]byte("{"+config+"}"), server); err != nil {
			t.Fatal(err)
		}
		app := new(caddyhttp.App)
		useLastingSockets(app, server)
		announced := altSvc(claimHTTP3(app, server))
		if left := fmt.Sprint(server.ListenProtocols); left != want.leftToCaddy || announced != want.altSvc {
			t.Errorf("%s: Caddy keeps %s, and Alt-Svc is %s; want %v", config, left, announced, want)
		}
	}
}
