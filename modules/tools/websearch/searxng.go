package websearch

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/internal/lang"
	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
)

func init() { caddy.RegisterModule(SearXNG{}) }

// SearXNG searches through the operator's own SearXNG, whose settings.yml must
// list json under search.formats. It needs url.
type SearXNG struct{ tools.ServiceConfig }

// CaddyModule returns the Caddy module information.
func (SearXNG) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "scirouter.search.searxng", New: func() caddy.Module { return new(SearXNG) }}
}

// Service implements Backend.
func (s SearXNG) Service() Service {
	return Service{Title: "SearXNG", Kinds: []Kind{Web, Scholar, News}, Config: s.ServiceConfig}
}

// Search implements Backend.
func (SearXNG) Search(ctx context.Context, client *http.Client, q Query) (page Page, err error) {
	// A word that starts with one of these is a command, and "!!" redirects to another site.
	words := strings.Fields(q.Text)
	for i, word := range words {
		words[i] = strings.TrimLeft(word, "!:<")
	}
	text := source.OneLine(strings.Join(words, " "))
	if text == "" {
		return page, nil
	}
	query := url.Values{
		"q": {text}, "format": {"json"}, "pageno": {"1"},
		"categories": {map[Kind]string{Web: "general", Scholar: "science", News: "news"}[q.Kind]},
	}
	if q.Lang != "" {
		query.Set("language", map[string]string{"zh": "zh-CN", "en": "en"}[q.Lang])
	}
	// The host is always replaced by url.
	err = source.Exchange(ctx, client, source.Request{URL: "http://searxng.invalid/search", Query: query}, func(reply source.Reply) error {
		var answer struct {
			Results      []struct{ URL, Title, Content, PublishedDate string }
			Suggestions  []string
			Unresponsive []json.RawMessage `json:"unresponsive_engines"`
		}
		if reply.StatusCode == http.StatusForbidden {
			return &source.Error{Reason: source.Denied, Status: reply.StatusCode, Remedy: lang.Text{
				EN: "Add json to search.formats in SearXNG's settings.yml.",
				ZH: "在 SearXNG 的 settings.yml 里把 json 加进 search.formats。",
			}}
		}
		if reply.StatusCode == http.StatusTooManyRequests {
			e := source.SlowDown(reply.Response)
			e.Remedy = lang.Text{
				EN: "Set server.limiter to false in SearXNG's settings.yml: it allows four JSON requests an hour.",
				ZH: "在 SearXNG 的 settings.yml 里把 server.limiter 设为 false：它每小时只放行四次 JSON 请求。",
			}
			return e
		}
		if err := reply.Decode(&answer); err != nil {
			return err
		}
		switch {
		case answer.Results == nil:
			return reply.Unknown()
		case len(answer.Results) == 0 && len(answer.Unresponsive) > 0:
			return &source.Error{Reason: source.Faulty, Detail: "its engines did not answer"}
		}
		for _, r := range answer.Results {
			page.Hits = append(page.Hits, Hit{Title: r.Title, URL: r.URL, Snippet: r.Content, Date: r.PublishedDate})
		}
		page.Related = answer.Suggestions
		return nil
	})
	return page, err
}

var _ Backend = (*SearXNG)(nil)
