// Command caddy is standard Caddy with the SciRouter plugin built in.
package main

import (
	_ "time/tzdata"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/scirouter/scirouter"
)

func main() {
	caddycmd.Main()
}
