package websearch

import (
	"bytes"
	"cmp"
	"context"
	"net/http"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
)

func init() { caddy.RegisterModule(Serper{}) }

// Serper searches Google, Google Scholar and Google News through Serper. It needs key.
type Serper struct{ tools.ServiceConfig }

// CaddyModule returns the Caddy module information.
func (Serper) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "scirouter.search.serper", New: func() caddy.Module { return new(Serper) }}
}

// Service implements Backend.
func (s Serper) Service() Service {
	return Service{
		Title: "Serper", Hosts: []string{"google.serper.dev"}, Kinds: []Kind{Web, Scholar, News}, Config: s.ServiceConfig,
		NeedsKey: true, Sign: func(req *http.Request, key string) { req.Header.Set("X-Api-Key", key) },
	}
}

// Search implements Backend.
func (Serper) Search(ctx context.Context, client *http.Client, q Query) (page Page, err error) {
	body := struct {
		Query    string `json:"q"`
		Count    int    `json:"num"`
		Country  string `json:"gl,omitempty"`
		Language string `json:"hl,omitempty"`
	}{Query: q.Text, Count: q.Count, Language: q.Lang}
	if q.Lang == "zh" {
		body.Country, body.Language = "cn", "zh-cn"
	}
	request := source.Request{URL: "https://google.serper.dev/" + map[Kind]string{Web: "search", Scholar: "scholar", News: "news"}[q.Kind], JSON: body}

	err = source.Exchange(ctx, client, request, func(reply source.Reply) error {
		if reply.StatusCode == http.StatusBadRequest && bytes.Contains(reply.Body, []byte("credits")) {
			return &source.Error{Reason: source.Denied, Status: reply.StatusCode}
		}
		type results []struct {
			Title, Link, Snippet, Date string
			Year                       source.Scalar
		}
		var answer struct {
			SearchParameters *struct{}
			Organic, News    results
			RelatedSearches  []struct{ Query string }
		}
		if reply.Decode(&answer) != nil || answer.SearchParameters == nil && answer.Organic == nil && answer.News == nil {
			return reply.Unknown()
		}
		for _, r := range append(answer.Organic, answer.News...) {
			page.Hits = append(page.Hits, Hit{Title: r.Title, URL: r.Link, Snippet: r.Snippet, Date: cmp.Or(r.Date, string(r.Year))})
		}
		for _, related := range answer.RelatedSearches {
			page.Related = append(page.Related, related.Query)
		}
		return nil
	})
	return page, err
}

var _ Backend = (*Serper)(nil)
