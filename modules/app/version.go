package app

import (
	"runtime/debug"
	"strings"
)

// version is set by the linker, from xcaddy.mk.
var version string

// Version returns SciRouter's version, as a semantic version with no leading v.
func Version() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == "github.com/scirouter/scirouter" && module.Replace == nil && strings.HasPrefix(module.Version, "v") {
				return module.Version[1:]
			}
		}
	}
	return "0.0.0-dev"
}
