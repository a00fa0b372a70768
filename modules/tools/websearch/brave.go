package websearch

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
)

func init() { caddy.RegisterModule(Brave{}) }

// Brave searches through the Brave Search API. It needs key.
type Brave struct{ tools.ServiceConfig }

// CaddyModule returns the Caddy module information.
func (Brave) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "scirouter.search.brave", New: func() caddy.Module { return new(Brave) }}
}

// Service implements Backend.
func (b Brave) Service() Service {
	return Service{
		Title: "Brave Search", Hosts: []string{"api.search.brave.com"}, Kinds: []Kind{Web, News}, Rate: "20/1s", Config: b.ServiceConfig,
		NeedsKey: true, Sign: func(req *http.Request, key string) { req.Header.Set("X-Subscription-Token", key) },
	}
}

// Search implements Backend.
func (Brave) Search(ctx context.Context, client *http.Client, q Query) (page Page, err error) {
	const maxWords = 50
	words := strings.Fields(q.Text)
	request := source.Request{
		URL:    "https://api.search.brave.com/res/v1/" + string(q.Kind) + "/search",
		Query:  url.Values{"q": {strings.Join(words[:min(len(words), maxWords)], " ")}, "count": {strconv.Itoa(q.Count)}},
		Header: http.Header{"Accept": {"application/json"}},
	}
	if q.Lang != "" {
		request.Query.Set("search_lang", map[string]string{"zh": "zh-hans", "en": "en"}[q.Lang]) // plain zh is refused
	}
	if q.Kind == Web {
		request.Query.Set("text_decorations", "false")
	}
	err = source.Exchange(ctx, client, request, func(reply source.Reply) error {
		if reply.StatusCode != http.StatusOK &&
			(bytes.Contains(reply.Body, []byte("SUBSCRIPTION_TOKEN_INVALID")) || bytes.Contains(reply.Body, []byte("OPTION_NOT_IN_PLAN"))) {
			return &source.Error{Reason: source.Denied, Status: reply.StatusCode}
		}
		type results []struct {
			Title, URL, Description, Age string
			PageAge                      string `json:"page_age"`
		}
		var answer struct {
			Type    string
			Web     struct{ Results results } // missing when there are no hits
			Results results
		}
		if reply.Decode(&answer) != nil || answer.Type != "search" && answer.Type != "news" && answer.Results == nil && answer.Web.Results == nil {
			return reply.Unknown()
		}
		for _, r := range append(answer.Web.Results, answer.Results...) {
			page.Hits = append(page.Hits, Hit{Title: source.Plain(r.Title), URL: r.URL, Snippet: source.Plain(r.Description), Date: cmp.Or(r.PageAge, r.Age)})
		}
		return nil
	})
	return page, err
}

var _ Backend = (*Brave)(nil)
