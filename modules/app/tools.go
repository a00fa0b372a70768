package app

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/internal/toolhost"
	"github.com/scirouter/scirouter/modules/tools"
)

const toolNamespace = "scirouter.tools"

// Tool is a tool as the exits see it. Only CallTool can run it.
type Tool struct {
	tools.Spec
	module tools.Tool
}

// provisionTools loads every tool that is built into the binary, configured or not.
func (a *App) provisionTools() error {
	configs := caddy.ModuleMap{}
	for _, name := range toolNames() {
		configs[name] = json.RawMessage("{}")
	}
	for name, config := range a.ToolsRaw {
		if configs[name] == nil {
			return unknownTool(name)
		}
		configs[name] = config
	}
	host := &toolhost.Host{
		Network:  a.network,
		Limiter:  a.limiter,
		Cache:    a.cache,
		Broker:   a.broker,
		Sources:  a.sources,
		OwnHosts: func() []string { return a.site().hosts },
	}
	env := tools.Env{
		Client: a.network.Plain(), GuardedClient: a.network.Guarded(),
		Locale: a.Locale, Contact: a.Contact, PublicURL: a.PublicURL, Builtin: host,
	}
	a.tools = map[string]*Tool{}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		env.Name, env.Logger = name, a.logger.Named(name)
		tool, err := a.loadTool(configs[name], env)
		if err != nil {
			return fmt.Errorf("tool %s: %w", name, err)
		}
		a.tools[name] = tool
	}
	return nil
}

func (a *App) loadTool(config json.RawMessage, env tools.Env) (*Tool, error) {
	loaded, err := a.ctx.LoadModuleByID(toolNamespace+"."+env.Name, config)
	if err != nil {
		return nil, err
	}
	module, ok := loaded.(tools.Tool)
	if !ok {
		return nil, fmt.Errorf("%T does not implement tools.Tool", loaded)
	}
	if setupper, ok := module.(tools.Setupper); ok {
		if err := setupper.Setup(&env); err != nil {
			return nil, err
		}
	}
	tool := &Tool{Spec: module.Spec(), module: module}
	if tool.Name != env.Name {
		return nil, fmt.Errorf("its Spec must have the name of its module, not %q", tool.Name)
	}
	tool.Tier = cmp.Or(tool.Tier, tools.TierAll)
	return tool, nil
}

func toolNames() (names []string) {
	for _, module := range caddy.GetModules(toolNamespace) {
		names = append(names, module.ID.Name())
	}
	return names
}

func unknownTool(name string) error {
	return fmt.Errorf("there is no tool %q; this binary has %s", name, strings.Join(toolNames(), ", "))
}

// Tools returns the tools of those names, in that order. With no names it
// returns all that are not Unlisted, by name.
func (a *App) Tools(names ...string) ([]*Tool, error) {
	if len(names) == 0 {
		names = slices.DeleteFunc(toolNames(), func(name string) bool { return a.tools[name].Unlisted })
	}
	var found []*Tool
	for _, name := range names {
		tool := a.tools[name]
		if tool == nil {
			return nil, unknownTool(name)
		}
		if !slices.Contains(found, tool) {
			found = append(found, tool)
		}
	}
	return found, nil
}
