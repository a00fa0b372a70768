package wellknown

import (
	"encoding/json"
	"net/http"
	"strings"
)

const (
	cardSchema     = "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json"
	registrySchema = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
)

// A card describes one MCP endpoint. Server cards and the MCP Registry's
// entries share this shape.
type card struct {
	Schema      string   `json:"$schema"`
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	WebsiteURL  string   `json:"websiteUrl"`
	Remotes     []remote `json:"remotes"`
}

type remote struct {
	Type     string   `json:"type"`
	URL      string   `json:"url"`
	Versions []string `json:"supportedProtocolVersions,omitempty"`
	Headers  []input  `json:"headers"`
}

type input struct {
	Name        string           `json:"name,omitempty"`
	Description string           `json:"description,omitempty"`
	IsRequired  bool             `json:"isRequired"`
	IsSecret    bool             `json:"isSecret"`
	Value       string           `json:"value,omitempty"`
	Variables   map[string]input `json:"variables,omitempty"`
}

// A fullCard adds the members of the card's first draft, which many readers
// still look for and the current schema allows.
type fullCard struct {
	card
	ProtocolVersion string `json:"protocolVersion"`
	ServerInfo      struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"serverInfo"`
	DocumentationURL string `json:"documentationUrl"`
	Transport        struct {
		Type     string `json:"type"`
		Endpoint string `json:"endpoint"`
	} `json:"transport"`
	Capabilities struct {
		Tools struct{} `json:"tools"`
	} `json:"capabilities"`
	Authentication struct {
		Required bool     `json:"required"`
		Schemes  []string `json:"schemes"`
	} `json:"authentication"`
	Tools json.RawMessage `json:"tools"`
}

func (s *site) card(e *endpoint) card {
	return card{
		Schema:      cardSchema,
		Name:        s.reverseDomain() + "/" + e.ID,
		Version:     s.Version,
		Title:       s.Name,
		Description: e.Summary(),
		WebsiteURL:  s.URL + "/",
		Remotes: []remote{{
			Type:     "streamable-http",
			URL:      e.URL,
			Versions: e.Versions,
			Headers: []input{{
				Name:        "Authorization",
				Description: "An API key of this gateway.",
				IsRequired:  !e.KeyOptional && !e.OAuth,
				IsSecret:    true,
				Value:       "Bearer {api_key}",
				Variables:   map[string]input{"api_key": {IsRequired: true, IsSecret: true}},
			}},
		}},
	}
}

func (s *site) fullCard(e *endpoint) fullCard {
	c := fullCard{card: s.card(e), ProtocolVersion: e.Versions[0], DocumentationURL: s.URL + pathAgents, Tools: e.Definitions}
	c.ServerInfo.Name, c.ServerInfo.Version = s.Name, s.Version
	c.Transport.Type, c.Transport.Endpoint = c.Remotes[0].Type, e.URL
	c.Authentication.Required, c.Authentication.Schemes = !e.KeyOptional, []string{"bearer"}
	if e.OAuth {
		c.Authentication.Schemes = append(c.Authentication.Schemes, "oauth2")
	}
	return c
}

func (s *site) registryEntry(e *endpoint) card {
	c := s.card(e)
	c.Schema, c.Remotes[0].Versions = registrySchema, nil
	return c
}

// cardAlias serves the card at its earlier address, where most readers
// expect plain JSON.
type cardAlias struct{ asJSON, asCard *file }

func newCardAlias(asJSON, asCard *file) cardAlias {
	for _, f := range []*file{asJSON, asCard} {
		f.header.Set("Vary", "Accept, Accept-Encoding")
	}
	return cardAlias{asJSON, asCard}
}

func (a cardAlias) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(r.Header.Get("Accept"), typeCard) {
		a.asCard.ServeHTTP(w, r)
		return
	}
	a.asJSON.ServeHTTP(w, r)
}
