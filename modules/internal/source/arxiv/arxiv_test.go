package arxiv

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/scirouter/scirouter/modules/internal/citations"
	"github.com/scirouter/scirouter/modules/internal/source"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
)

func wantSearch(query string) string {
	return "GET /api/query?max_results=10&search_query=" + query + "&sortBy=relevance&sortOrder=descending&start=0"
}

func TestRecordedSearch(t *testing.T) {
	papers, err := Client{st.Play(t, Profile, st.Exchange{Want: wantSearch("all:testing"), Recorded: "arxiv/search-ten.xml"})}.
		Search(t.Context(), source.PaperQuery{Text: "Testing", Limit: 10})
	st.Must(t, source.Found, err)
	p := papers[0]
	st.Equal(t, []any{len(papers), p.ArXiv, p.Title, p.Year, len(p.Authors), p.Authors[0], p.DOI}, []any{
		10, "2202.12139", "Testing Deep Learning Models: A First Comparative Study of Multiple Testing Techniques",
		2022, 3, "Mohit Kumar Ahuja", "10.1109/icstw55395.2022.00035",
	})
}

func TestRecordedLookups(t *testing.T) {
	lookup := func(id, file string) (source.Paper, error) {
		return Client{st.Play(t, Profile, st.Exchange{Want: "GET /api/query?id_list=" + id + "&max_results=1", Recorded: file})}.
			Lookup(t.Context(), citations.Ref{Kind: citations.ArXiv, ID: id})
	}
	p, err := lookup("astro-ph/0601001", "arxiv/old-style-id.xml")
	st.Must(t, source.Found, err)
	st.Equal(t, st.BriefOf(p), st.Brief{
		Title:       "Frequency of Hot Jupiters and Very Hot Jupiters from the OGLE-III Transit Surveys Toward the Galactic Bulge and Carina",
		FirstAuthor: "Andrew Gould", Venue: "ActaAstron.56:1-50,2006", Year: 2006,
	})
	st.Equal(t, []any{len(p.Authors), p.URL}, []any{4, "https://arxiv.org/abs/astro-ph/0601001"})

	_, err = lookup("0000.0000", "arxiv/empty.xml")
	st.Must(t, source.Absent, err)
}

func TestQueryIsNeverSyntax(t *testing.T) {
	want := fmt.Sprintf("all:non AND all:invasive AND all:ti AND all:mri AND submittedDate:[202001010000 TO %d12312359]", time.Now().Year()+1)
	c := Client{st.Play(t, Profile, st.Exchange{Want: wantSearch(want), Synthetic: "<feed/>"})}
	_, err := c.Search(t.Context(), source.PaperQuery{Text: `the non-invasive ANDNOT (ti:"MRI成像")`, Limit: 10, YearFrom: 2020})
	st.Must(t, source.Found, err)

	if _, err := c.Search(t.Context(), source.PaperQuery{Text: "钙钛矿 2024", Limit: 10}); !errors.Is(err, source.ErrNotAsked) {
		t.Errorf("a query with no Latin word gave %v", err)
	}
}

func TestTroubles(t *testing.T) {
	st.Troubles(t, Profile, wantSearch("all:x"), func(s *source.Service) error {
		_, err := Client{s}.Search(t.Context(), source.PaperQuery{Text: "x", Limit: 10})
		return err
	}, map[string]st.Trouble{
		"recorded error":          {Outcome: source.Failed, Reply: st.Exchange{Status: 400, Recorded: "arxiv/error-400.xml"}},
		"recorded error with 200": {Outcome: source.Failed, Reply: st.Exchange{Recorded: "arxiv/error-400.xml"}},
		"synthetic empty page":    {Outcome: source.Failed, Reply: st.Exchange{Synthetic: "<feed><totalResults>7</totalResults></feed>"}},
		"synthetic rate text":     {Outcome: source.Throttled, Reply: st.Exchange{Synthetic: "Rate exceeded."}},
		"synthetic 406":           {Outcome: source.Throttled, Reply: st.Exchange{Status: 406}},
		"synthetic 503":           {Outcome: source.Throttled, Reply: st.Exchange{Status: 503}},
	})
}
