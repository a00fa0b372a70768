package websearch

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
)

func init() { caddy.RegisterModule(Wikipedia{}) }

// Wikipedia searches the English or Chinese Wikipedia. It is no web search, and
// results say so. Its rate is 10 a minute, or 200 once the operator gives a contact.
type Wikipedia struct{ tools.ServiceConfig }

// CaddyModule returns the Caddy module information.
func (Wikipedia) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "scirouter.search.wikipedia", New: func() caddy.Module { return new(Wikipedia) }}
}

// Service implements Backend.
func (w Wikipedia) Service() Service {
	return Service{
		Title: "Wikipedia", Hosts: []string{"en.wikipedia.org", "zh.wikipedia.org"}, Kinds: []Kind{Web},
		Rate: "10/1m", contactRate: "200/1m", Encyclopedia: true, Config: w.ServiceConfig,
	}
}

// Search implements Backend.
func (Wikipedia) Search(ctx context.Context, client *http.Client, q Query) (page Page, err error) {
	host := "en.wikipedia.org"
	if q.Lang == "zh" || q.Lang == "" && strings.ContainsFunc(q.Text, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		host = "zh.wikipedia.org"
	}
	text := strings.Join(source.Words(q.Text), " ")
	if text == "" {
		return page, nil
	}
	request := source.Request{URL: "https://" + host + "/w/api.php", Query: url.Values{
		"action": {"query"}, "list": {"search"}, "srsearch": {text}, "srlimit": {strconv.Itoa(q.Count)}, "srnamespace": {"0"}, "format": {"json"},
	}}
	err = source.Exchange(ctx, client, request, func(reply source.Reply) error {
		var answer struct {
			Error struct{ Code string } // comes with status 200
			Query struct {
				SearchInfo struct{ Suggestion string }
				Search     []struct{ Title, Snippet, Timestamp string }
			}
		}
		switch err := reply.Decode(&answer); {
		case err != nil:
			return err
		case answer.Error.Code == "ratelimited":
			return source.SlowDown(reply.Response)
		case answer.Error.Code != "":
			return &source.Error{Reason: source.Faulty, Detail: source.Clip(answer.Error.Code, 60)}
		case answer.Query.Search == nil:
			return reply.Unknown()
		}
		for _, r := range answer.Query.Search {
			article := url.URL{Scheme: "https", Host: host, Path: "/wiki/" + strings.ReplaceAll(r.Title, " ", "_")}
			page.Hits = append(page.Hits, Hit{Title: r.Title, URL: article.String(), Snippet: source.Plain(r.Snippet), Date: r.Timestamp})
		}
		page.Related = []string{answer.Query.SearchInfo.Suggestion}
		return nil
	})
	return page, err
}

var _ Backend = (*Wikipedia)(nil)
