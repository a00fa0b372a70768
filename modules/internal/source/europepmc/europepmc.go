// Package europepmc searches Europe PMC, which covers PubMed and life-science preprints.
package europepmc

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scirouter/scirouter/modules/internal/citations"
	"github.com/scirouter/scirouter/modules/internal/limit"
	"github.com/scirouter/scirouter/modules/internal/source"
)

// Profile describes the service.
var Profile = source.Profile{
	Name: "europepmc", Title: "Europe PMC", Role: source.Database, Hosts: []string{"www.ebi.ac.uk"},
	Rate:    limit.Rate{Count: 5, Window: time.Second},
	Timeout: 15 * time.Second, CoolDown: 10 * time.Second,
	Probe: func(ctx context.Context, s *source.Service) error { return source.ProbeLibrary(ctx, Client{s}) },
}

// Client asks Europe PMC.
type Client struct{ *source.Service }

// Search implements source.Library.
func (c Client) Search(ctx context.Context, q source.PaperQuery) ([]source.Paper, error) {
	query := strings.Join(source.Keywords(q.Text), " ")
	if query == "" {
		return nil, source.ErrNotAsked
	}
	if q.YearFrom > 0 {
		query = fmt.Sprintf("(%s) AND PUB_YEAR:[%d TO %d]", query, q.YearFrom, max(q.YearFrom, time.Now().Year()+1))
	}
	return c.search(ctx, query, q.Limit)
}

// Lookup implements source.Library, for DOIs and PMIDs.
func (c Client) Lookup(ctx context.Context, ref citations.Ref) (source.Paper, error) {
	var query string
	switch {
	case ref.Kind == citations.PMID:
		query = "EXT_ID:" + ref.ID + " AND SRC:MED"
	case ref.Kind == citations.DOI && !strings.ContainsAny(ref.ID, `"\`):
		query = `DOI:"` + ref.ID + `"`
	default:
		return source.Paper{}, source.ErrNotAsked
	}
	papers, err := c.search(ctx, query, 1)
	return source.Pick(ref, papers, err)
}

// record has the fields of both result types, lite and core.
type record struct {
	ID, Source, PMID, DOI, Title, AuthorString, AbstractText string
	PubYear                                                  source.Scalar
	JournalTitle                                             string
	JournalInfo                                              struct{ Journal struct{ Title string } }
	PubTypeList                                              struct{ PubType []string }
	FullTextURLList                                          struct {
		FullTextURL []struct{ AvailabilityCode, URL string }
	}
}

func (r record) paper() source.Paper {
	p := source.Paper{
		Title: source.Plain(r.Title), Year: source.Year(string(r.PubYear)), Abstract: source.Plain(r.AbstractText),
		Venue: source.Plain(cmp.Or(r.JournalInfo.Journal.Title, r.JournalTitle)), PMID: r.PMID,
		URL: "https://europepmc.org/article/" + url.PathEscape(r.Source) + "/" + url.PathEscape(r.ID),
		Retracted: slices.ContainsFunc(r.PubTypeList.PubType, func(t string) bool {
			return strings.EqualFold(t, "Retracted Publication")
		}),
	}
	p.SetDOI(r.DOI)
	if authors := strings.TrimSuffix(source.Plain(r.AuthorString), "."); authors != "" {
		p.Authors = strings.Split(authors, ", ")
	}
	for _, link := range r.FullTextURLList.FullTextURL {
		if link.AvailabilityCode == "OA" || link.AvailabilityCode == "F" { // open access, or free to read
			p.OpenAccessURL = cmp.Or(p.OpenAccessURL, source.WebURL(link.URL))
		}
	}
	return p
}

func (c Client) search(ctx context.Context, query string, count int) ([]source.Paper, error) {
	request := source.Request{
		URL:   "https://www.ebi.ac.uk/europepmc/webservices/rest/search",
		Query: url.Values{"query": {query}, "format": {"json"}, "pageSize": {strconv.Itoa(count)}, "resultType": {"core"}},
	}
	var papers []source.Paper
	err := c.Fetch(ctx, request, func(reply source.Reply) error {
		var page struct {
			HitCount   *int
			ResultList struct{ Result []record }
		}
		if err := reply.Decode(&page); err != nil {
			return err
		}
		if page.HitCount == nil || *page.HitCount > 0 && len(page.ResultList.Result) == 0 {
			return reply.Unknown()
		}
		for _, r := range page.ResultList.Result {
			papers = append(papers, r.paper())
		}
		return nil
	})
	return papers, err
}

var _ source.Library = Client{}
