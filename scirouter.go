// Package scirouter plugs every SciRouter module into Caddy. Import it for its
// side effects, or build with xcaddy.
package scirouter
