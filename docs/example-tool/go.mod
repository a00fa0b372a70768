module example.org/gccontent

go 1.26.0

require (
	github.com/caddyserver/caddy/v2 v2.11.9
	github.com/scirouter/scirouter v0.0.0
)

// For building this module alone. xcaddy uses its own replacement.
replace github.com/scirouter/scirouter => ../..
