package wellknown

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A site is what one configuration serves, as the templates see it.
type site struct {
	URL, Name, Version, Currency string
	Chinese                      bool

	Endpoints  []*endpoint // the shortest path first
	Models     *modelAPI   // nil where it is not mounted, as is the next
	Catalog    *catalogAPI
	ConsoleURL string
	// Private are the paths that crawlers should leave alone.
	Private []string
}

type location struct{ Path, URL string }

// An endpoint is one MCP server.
type endpoint struct {
	location
	// ID tells it from the site's others, in names and URNs.
	ID                 string
	KeyOptional, OAuth bool
	Versions           []string
	Tools              []tool
	Definitions        json.RawMessage
}

type tool struct {
	Name, Description string
	NeedsKey          bool
}

type modelAPI struct {
	location
	Hosted, Idempotent bool
}

type catalogAPI struct {
	location
	paths, schemas definitions
}

// IsHTTPS tells whether hosted clients can connect at all.
func (s *site) IsHTTPS() bool { return strings.HasPrefix(s.URL, "https://") }

// Serving returns the first endpoint that has the tool, or nil.
func (s *site) Serving(name string) *endpoint {
	for _, e := range s.Endpoints {
		if slices.Contains(e.ToolNames(), name) {
			return e
		}
	}
	return nil
}

// Has reports whether any endpoint has the tool.
func (s *site) Has(name string) bool { return s.Serving(name) != nil }

// ResearchEndpoints returns the endpoints that together have the research tools.
func (s *site) ResearchEndpoints() (endpoints []*endpoint) {
	for _, r := range researchUses {
		if e := s.Serving(r.tool); e != nil && !slices.Contains(endpoints, e) {
			endpoints = append(endpoints, e)
		}
	}
	return endpoints
}

var (
	notInSlug   = regexp.MustCompile(`[^a-z0-9]+`)
	notInDomain = regexp.MustCompile(`[^a-z0-9.-]+`)
)

// slug fits text to the strictest of the formats' rules for names, that of a skill.
func slug(text string) string {
	const longest = 50
	text = notInSlug.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(text[:min(len(text), longest)], "-")
}

// domain is the public host, in the characters that names and URNs allow.
func (s *site) domain() string {
	public, _ := url.Parse(s.URL) // the app has checked it
	return notInDomain.ReplaceAllString(public.Hostname(), "-")
}

func (s *site) reverseDomain() string {
	labels := strings.Split(s.domain(), ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".")
}

// CardPath is the place that the specification reserves for the endpoint's card.
func (e *endpoint) CardPath() string { return e.Path + "/server-card" }

// ToolNames lists the endpoint's tools.
func (e *endpoint) ToolNames() (names []string) {
	for _, t := range e.Tools {
		names = append(names, t.Name)
	}
	return names
}

// Summary names as many tools as fit the 100 characters of a card's description.
func (e *endpoint) Summary() string {
	const longest = 100
	names, end := e.ToolNames(), "."
	for {
		if summary := "Tools: " + cmp.Or(strings.Join(names, ", "), "see the list") + end; len(summary) <= longest {
			return summary
		}
		names, end = names[:len(names)-1], " and more."
	}
}

// Cell is the description on one line of a Markdown table.
func (t tool) Cell() string {
	return strings.ReplaceAll(strings.Join(strings.Fields(t.Description), " "), "|", `\|`)
}
