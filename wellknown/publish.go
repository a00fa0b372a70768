package wellknown

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	htmltemplate "html/template"
	"io"
	"net/http"
	"strings"
	"text/template"
)

// The fixed addresses that one file names in another.
const (
	pathAICatalog  = "/.well-known/ai-catalog.json"
	pathARD        = "/.well-known/ard.json"
	pathAPICatalog = "/.well-known/api-catalog"
	pathCardAlias  = "/.well-known/mcp/server-card.json"
	pathRegistry   = "/.well-known/mcp.json"
	pathSkills     = "/.well-known/agent-skills/"
	pathSkillIndex = pathSkills + "index.json"
	pathOpenAPI    = "/openapi.json"
	pathAgents     = "/agents.md"
	pathErrors     = "/errors.md"
	pathLLMs       = "/llms.txt"
	pathHealth     = "/healthz"
)

//go:embed texts
var textFiles embed.FS

var (
	texts    = template.Must(template.ParseFS(textFiles, "texts/*.md", "texts/*.txt", "texts/*.tmpl"))
	homePage = htmltemplate.Must(htmltemplate.ParseFS(textFiles, "texts/home.html"))
)

// A publication is every file of one site, by its path in lower case:
// Caddy's path matchers ignore case too.
type publication struct {
	*site
	files map[string]http.Handler
	err   error
}

func publish(s *site) (map[string]http.Handler, error) {
	p := &publication{site: s, files: map[string]http.Handler{}}
	p.addCards()
	skills := p.addSkills()

	p.addJSON(pathAICatalog, typeAICatalog, s.aiCatalog(skills))
	p.addJSON(pathARD, typeJSON, s.aiCatalog(skills))
	p.addJSON(pathAPICatalog, typeLinkset, s.apiCatalog())
	p.addJSON(pathOpenAPI, typeJSON, p.openAPI())

	p.add(pathAgents, typeMarkdown, p.render(texts, "agents.md", s))
	p.add("/zh"+pathAgents, typeMarkdown, p.render(texts, "agents.zh.md", s))
	p.add(pathErrors, typeMarkdown, p.render(texts, "errors.md", page{site: s}))
	p.add("/zh"+pathErrors, typeMarkdown, p.render(texts, "errors.md", page{s, true}))
	p.add(pathLLMs, typeText, p.render(texts, "llms.txt", struct {
		*site
		Skills []skill
	}{s, skills}))
	p.add("/robots.txt", typeText, p.render(texts, "robots.txt", s))
	for path, chinese := range map[string]bool{"/": s.Chinese, "/en/": false, "/zh/": true} {
		p.add(path, typeHTML, p.render(homePage, "home.html", page{s, chinese}))
	}
	return p.files, p.err
}

func (p *publication) addCards() {
	for _, e := range p.Endpoints {
		p.addJSON(e.CardPath(), typeCard, p.fullCard(e))
	}
	if len(p.Endpoints) == 0 {
		return
	}
	// These two addresses hold one server each.
	main := p.Endpoints[0]
	card := p.encode(p.fullCard(main))
	p.files[pathCardAlias] = newCardAlias(newFile(typeJSON, card, p.links()), newFile(typeCard, card, p.links()))
	p.addJSON(pathRegistry, typeJSON, p.registryEntry(main))
}

func (p *publication) add(path, mediaType string, body []byte) {
	p.files[strings.ToLower(path)] = newFile(mediaType, body, p.links())
}

func (p *publication) addJSON(path, mediaType string, document any) {
	p.add(path, mediaType, p.encode(document))
}

func (p *publication) encode(document any) []byte {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	p.err = errors.Join(p.err, encoder.Encode(document))
	return body.Bytes()
}

type templateSet interface {
	ExecuteTemplate(w io.Writer, name string, data any) error
}

func (p *publication) render(set templateSet, name string, data any) []byte {
	var body bytes.Buffer
	p.err = errors.Join(p.err, set.ExecuteTemplate(&body, name, data))
	return body.Bytes()
}

// links is the Link header of every file, so that any of them leads to the rest.
func (s *site) links() string {
	return fmt.Sprintf(`<%[1]s%s>; rel="ai-catalog", <%[1]s%[3]s>; rel="ard", <%[1]s%[4]s>; rel="api-catalog", <%[1]s%[5]s>; rel="service-desc", <%[1]s%[6]s>; rel="describedby"`,
		s.URL, pathAICatalog, pathARD, pathAPICatalog, pathOpenAPI, pathLLMs)
}

// A page is a text whose template holds both languages.
type page struct {
	*site
	InChinese bool
}

// T picks the text in the page's language.
func (p page) T(en, zh string) string {
	if p.InChinese {
		return zh
	}
	return en
}
