package websearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/scirouter/scirouter/modules/internal/source"
)

// engine is a back end under the rules that hold for every source.
type engine struct {
	backend Backend
	about   Service
	service *source.Service
}

func newEngine(backend Backend, sources *source.Set) (*engine, error) {
	about := backend.Service()
	e := &engine{backend: backend, about: about}
	settings := about.Config.Builtin()
	switch {
	case len(about.Kinds) == 0:
		return nil, errors.New("the module names no kind of search")
	case len(about.Hosts) == 0 && settings.URL == "":
		return nil, errors.New("url is required, as in `url http://127.0.0.1:8888`")
	case about.NeedsKey && settings.Key == "":
		return nil, errors.New("key is required: write `key {env.NAME}`, and set that variable")
	}
	profile := source.Profile{
		Name: caddy.GetModuleName(backend), Title: about.Title, Role: source.SearchEngine, Hosts: about.Hosts,
		Timeout: 15 * time.Second, CoolDown: time.Minute, TakesKey: about.Sign != nil, Probe: e.probe,
	}
	if about.Sign != nil {
		profile.Sign = func(req *http.Request, key, _ string) { about.Sign(req, key) }
	}
	rate := about.Rate
	if sources.HasContact() {
		rate = cmp.Or(about.contactRate, rate)
	}
	if err := profile.Rate.UnmarshalText([]byte(cmp.Or(rate, "5/1s"))); err != nil {
		return nil, fmt.Errorf("the module's rate: %w", err)
	}
	var err error
	e.service, err = sources.Add(profile, settings)
	return e, err
}

func (e *engine) has(kind Kind) bool { return slices.Contains(e.about.Kinds, kind) }

func (e *engine) search(ctx context.Context, q Query) (page Page, err error) {
	err = e.service.Run(ctx, func(ctx context.Context) (err error) {
		page, err = e.backend.Search(ctx, e.service.Client(), q)
		return err
	})
	return page, err
}

func (e *engine) probe(ctx context.Context, _ *source.Service) error {
	page, err := e.search(ctx, Query{Text: "photosynthesis", Kind: e.about.Kinds[0], Lang: "en", Count: 3})
	if err == nil && len(page.Hits) == 0 {
		return source.ErrWrongAnswer
	}
	return err
}
