// Package bench measures the shipped chain beside its baselines, all on
// loopback. Run it with `make -f xcaddy.mk bench`; docs/performance.md has the
// method and the figures.
package bench
