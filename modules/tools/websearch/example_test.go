package websearch_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/tools"
	"github.com/scirouter/scirouter/modules/tools/websearch"
)

func init() { caddy.RegisterModule(Intranet{}) }

// Intranet is a whole back end. An operator turns it on with `backend intranet { … }`.
type Intranet struct{ tools.ServiceConfig }

func (Intranet) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "scirouter.search.intranet", New: func() caddy.Module { return new(Intranet) }}
}

func (i Intranet) Service() websearch.Service {
	return websearch.Service{
		Title: "Intranet", Hosts: []string{"search.example.org"}, Kinds: []websearch.Kind{websearch.Web}, Config: i.ServiceConfig,
		Sign: func(req *http.Request, key string) { req.Header.Set("X-Token", key) },
	}
}

func (Intranet) Search(ctx context.Context, client *http.Client, q websearch.Query) (page websearch.Page, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://search.example.org/find?q="+url.QueryEscape(q.Text), nil)
	if err != nil {
		return page, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return page, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK || json.NewDecoder(http.MaxBytesReader(nil, resp.Body, 1<<20)).Decode(&page.Hits) != nil {
		return page, websearch.ResponseError(resp)
	}
	return page, nil
}

var _ websearch.Backend = (*Intranet)(nil)
