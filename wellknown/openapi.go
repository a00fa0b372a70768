package wellknown

import (
	"encoding/json"
	"errors"
	"maps"
)

// definitions are OpenAPI objects by path or name.
type definitions map[string]json.RawMessage

type openAPIDocument struct {
	OpenAPI string `json:"openapi"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Servers    []openAPIServer        `json:"servers"`
	Security   []map[string][]string  `json:"security"`
	Paths      definitions            `json:"paths"`
	Components map[string]definitions `json:"components"`
}

type openAPIServer struct {
	URL string `json:"url"`
}

// openAPI describes the gateway's own routes. The template holds the paths of
// each handler, relative to wherever that handler is mounted.
func (p *publication) openAPI() openAPIDocument {
	var parts struct {
		MCP, Models, Site definitions
		Components        map[string]definitions
	}
	doc := openAPIDocument{
		OpenAPI:  "3.1.0",
		Servers:  []openAPIServer{{p.URL}},
		Security: []map[string][]string{{"bearer": {}}},
		Paths:    definitions{},
	}
	doc.Info.Title, doc.Info.Version = p.Name, p.Version
	if err := json.Unmarshal(p.render(texts, "openapi.json.tmpl", p.site), &parts); err != nil {
		p.err = errors.Join(p.err, err)
		return doc
	}

	mount := func(prefix string, paths definitions) {
		for path, item := range paths {
			doc.Paths[prefix+path] = item
		}
	}
	doc.Components = parts.Components
	mount("", parts.Site)
	for _, e := range p.Endpoints {
		mount(e.Path, parts.MCP)
	}
	if p.Models != nil {
		mount(p.Models.Path, parts.Models)
	}
	if p.Catalog != nil {
		mount("", p.Catalog.paths)
		maps.Copy(doc.Components["schemas"], p.Catalog.schemas)
	}
	return doc
}
