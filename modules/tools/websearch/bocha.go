package websearch

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
)

func init() { caddy.RegisterModule(Bocha{}) }

// Bocha searches through Bocha (博查), which can be reached from mainland China. It needs key.
type Bocha struct{ tools.ServiceConfig }

// CaddyModule returns the Caddy module information.
func (Bocha) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "scirouter.search.bocha", New: func() caddy.Module { return new(Bocha) }}
}

// Service implements Backend.
func (b Bocha) Service() Service {
	return Service{
		Title: "Bocha", Hosts: []string{"api.bochaai.com"}, Kinds: []Kind{Web}, Config: b.ServiceConfig,
		NeedsKey: true, Sign: bearer,
	}
}

// Search implements Backend.
func (Bocha) Search(ctx context.Context, client *http.Client, q Query) (page Page, err error) {
	request := source.Request{URL: "https://api.bochaai.com/v1/web-search", JSON: struct {
		Query     string `json:"query"`
		Count     int    `json:"count"`
		Freshness string `json:"freshness"`
		Summary   bool   `json:"summary"`
	}{q.Text, q.Count, "noLimit", true}}

	err = source.Exchange(ctx, client, request, func(reply source.Reply) error {
		var answer struct {
			Code source.Scalar
			Data struct {
				WebPages struct {
					// Despite its name, DateLastCrawled is the date of publication.
					Value []struct{ Name, URL, Snippet, Summary, DatePublished, DateLastCrawled string }
				}
			}
		}
		if err := reply.Decode(&answer); err != nil {
			return err
		}
		if answer.Code != "200" { // an error's status can come in the body alone
			reply.StatusCode, _ = strconv.Atoi(string(answer.Code))
			return reply.Unknown()
		}
		for _, r := range answer.Data.WebPages.Value {
			page.Hits = append(page.Hits, Hit{Title: r.Name, URL: r.URL, Snippet: cmp.Or(r.Summary, r.Snippet), Date: cmp.Or(r.DatePublished, r.DateLastCrawled)})
		}
		return nil
	})
	return page, err
}

var _ Backend = (*Bocha)(nil)
