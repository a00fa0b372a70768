package websearch

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
)

func init() { caddy.RegisterModule(Tavily{}) }

// Tavily searches through Tavily. Without a key it uses the keyless mode, which
// is meant for trying out.
type Tavily struct{ tools.ServiceConfig }

// CaddyModule returns the Caddy module information.
func (Tavily) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "scirouter.search.tavily", New: func() caddy.Module { return new(Tavily) }}
}

// Service implements Backend.
func (t Tavily) Service() Service {
	return Service{
		Title: "Tavily", Hosts: []string{"api.tavily.com"}, Kinds: []Kind{Web, News}, Rate: "100/1m", Config: t.ServiceConfig,
		Sign: func(req *http.Request, key string) {
			if key != "" {
				bearer(req, key)
				return
			}
			req.Header.Set("X-Tavily-Access-Mode", "keyless")
			req.Header.Set("X-Client-Source", "scirouter")
		},
	}
}

// Search implements Backend.
func (Tavily) Search(ctx context.Context, client *http.Client, q Query) (page Page, err error) {
	request := source.Request{URL: "https://api.tavily.com/search", JSON: struct {
		Query string `json:"query"`
		Count int    `json:"max_results"`
		Depth string `json:"search_depth"`
		Topic string `json:"topic"`
	}{q.Text, q.Count, "basic", map[Kind]string{Web: "general", News: "news"}[q.Kind]}}

	err = source.Exchange(ctx, client, request, func(reply source.Reply) error {
		var keylessCap struct {
			Error struct {
				RetryAfter *float64 `json:"retry_after_seconds"`
			}
		}
		if json.Unmarshal(reply.Body, &keylessCap) == nil && keylessCap.Error.RetryAfter != nil {
			seconds := min(*keylessCap.Error.RetryAfter, 86400)
			return &source.Error{Reason: source.TooFast, RetryAfter: time.Duration(seconds * float64(time.Second))}
		}
		if reply.StatusCode == 432 || reply.StatusCode == 433 { // the plan or the budget is used up
			return &source.Error{Reason: source.Denied, Status: reply.StatusCode}
		}
		var answer struct {
			Results []struct {
				Title, URL, Content string
				Published           string `json:"published_date"`
			}
		}
		if reply.Decode(&answer) != nil || answer.Results == nil {
			return reply.Unknown()
		}
		for _, r := range answer.Results {
			page.Hits = append(page.Hits, Hit{Title: r.Title, URL: r.URL, Snippet: r.Content, Date: r.Published})
		}
		return nil
	})
	return page, err
}

var _ Backend = (*Tavily)(nil)
