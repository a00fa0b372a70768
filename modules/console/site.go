package console

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/app"
	"github.com/scirouter/scirouter/modules/internal/limit"
)

// site is what the rest of the configuration serves, so that pages offer exactly that.
type site struct {
	mcp []mcpEndpoint
	// tools are those of every exit, in the order in which they are first listed.
	tools []servedTool
	// modelsPath and catalogPath are the prefixes of those APIs, or empty.
	modelsPath, catalogPath string
	hostsTools              bool
}

type mcpEndpoint struct {
	path  string
	tools []string
	oauth bool
}

type servedTool struct {
	*app.Tool
	// rate is what the exit's key_limit allows a key that has no rate of its own.
	rate limit.Rate
}

// handlerSettings is the part of other handlers' JSON form that the console reads.
type handlerSettings struct {
	Tools    []string   `json:"tools"`
	ToolRate limit.Rate `json:"tool_rate"`
	Prefix   string     `json:"prefix"`
}

func settingsOf(handler any) (settings handlerSettings) {
	// Only our own handlers are asked, and their settings came from JSON.
	data, _ := json.Marshal(handler)
	_ = json.Unmarshal(data, &settings)
	return settings
}

func (c *Console) readSite() *site {
	s := new(site)
	// Caddy puts routes with longer paths first, but /mcp should come before /catalog/mcp.
	byPathLength := func(a, b app.Mount) int { return cmp.Compare(len(a.Path), len(b.Path)) }
	for _, mount := range slices.SortedStableFunc(slices.Values(c.app.Mounts()), byPathLength) {
		switch mount.Name {
		case "mcp":
			s.mcp = append(s.mcp, mcpEndpoint{
				path:  cmp.Or(strings.TrimRight(mount.Path, "/*"), "/mcp"),
				tools: c.addTools(s, mount),
				oauth: before(mount, "oauth_token") != nil,
			})
		case "tool_loop":
			s.hostsTools = true
			c.addTools(s, mount)
		case "model_proxy":
			s.modelsPath = cmp.Or(s.modelsPath, strings.TrimRight(mount.Path, "/*"), "/v1")
		case "catalog":
			s.catalogPath = cmp.Or(s.catalogPath, settingsOf(mount.Handler).Prefix)
		}
	}
	return s
}

// addTools notes the tools of an exit, and returns their names.
func (c *Console) addTools(s *site, mount app.Mount) (names []string) {
	found, _ := c.app.Tools(settingsOf(mount.Handler).Tools...) // the handler has checked the names
	rate := settingsOf(before(mount, "key_limit")).ToolRate
	for _, tool := range found {
		names = append(names, tool.Name)
		if s.tool(tool.Name) == nil {
			s.tools = append(s.tools, servedTool{tool, rate})
		}
	}
	return names
}

// before returns the handler of that name that stands before mount, or nil.
func before(mount app.Mount, name string) any {
	for _, handler := range mount.Before {
		if caddy.GetModuleName(handler) == name {
			return handler
		}
	}
	return nil
}

func (s *site) tool(name string) *servedTool {
	if i := slices.IndexFunc(s.tools, func(tool servedTool) bool { return tool.Name == name }); i >= 0 {
		return &s.tools[i]
	}
	return nil
}
