package websearch

import (
	"context"
	"net/http"

	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
)

// Backend is a search service: a Caddy module in the namespace scirouter.search.
// To take url, key, rate and timeout, in JSON and in a Caddyfile, embed
// tools.ServiceConfig.
type Backend interface {
	// Service describes the service. It is called once, after Provision.
	Service() Service

	// Search sends one request through client, to the service's usual address.
	// The client applies the operator's url, key, contact and proxy, and the
	// rate has been waited for. No hits is an empty Page, not an error. An
	// error's text is shown to the operator, never to callers.
	Search(ctx context.Context, client *http.Client, q Query) (Page, error)
}

// Service is what the tool must know of a back end.
type Service struct {
	// Title is the service's name for people.
	Title string
	// Hosts are the machines that receive queries. With none, url is required.
	Hosts []string
	// Kinds are the searches that it has.
	Kinds []Kind
	// Rate holds unless the operator sets another. The default is "5/1s".
	Rate string
	// Sign adds the operator's key to a request. It is nil for a service without keys.
	Sign func(req *http.Request, key string)
	// NeedsKey makes key required.
	NeedsKey bool
	// Encyclopedia is true for a service that searches its own articles, not the web.
	Encyclopedia bool
	// Config is what the operator set.
	Config tools.ServiceConfig

	contactRate string // replaces Rate once the operator gives a contact
}

// Kind is a sort of search.
type Kind string

// The kinds of search.
const (
	Web     Kind = "web"
	Scholar Kind = "scholar"
	News    Kind = "news"
)

// Query is all that a back end learns of a call.
type Query struct {
	Text string
	Kind Kind
	// Lang is zh, en or empty.
	Lang string
	// Count is how many hits are wanted. More are dropped.
	Count int
}

// Page is a back end's answer, best hits first.
type Page struct {
	Hits    []Hit
	Related []string
}

// Hit is one result, in plain text. The tool tidies white space, shortens long
// text, and drops a hit whose URL is not http or https.
type Hit struct {
	Title, URL, Snippet string
	// Date is in ISO 8601 or another common form. One that cannot be read is left out.
	Date string
}

// ResponseError is the error for Search to return when a reply is not a result.
// It tells throttling, which rests the back end, from a refused key and from an outage.
func ResponseError(resp *http.Response) error { return source.Unknown(resp) }

func bearer(req *http.Request, key string) { req.Header.Set("Authorization", "Bearer "+key) }
