package semanticscholar

import (
	"strings"
	"testing"

	"github.com/scirouter/scirouter/modules/internal/citations"
	"github.com/scirouter/scirouter/modules/internal/source"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
)

const wantSearch = "GET /graph/v1/paper/search?fields=" + fields + "&limit=5&query=turing test&year=2020-"

var query = source.PaperQuery{Text: `"Turing-test"`, Limit: 5, YearFrom: 2020}

func TestRecordedSearches(t *testing.T) {
	search := func(file string) []source.Paper {
		papers, err := Client{st.Play(t, Profile, st.Exchange{Want: wantSearch, Recorded: "semanticscholar/" + file})}.Search(t.Context(), query)
		st.Must(t, source.Found, err)
		return papers
	}
	titles := search("search-titles.json")
	st.Equal(t, []any{len(titles), titles[0].Title}, []any{100, "Using DeepSpeed and Megatron to Train Megatron-Turing NLG 530B, A Large-Scale Generative Language Model"})
	st.Equal(t, len(search("search-empty.json")), 0)

	p := search("match-doi-and-arxiv.json")[0]
	st.Equal(t, st.BriefOf(p), st.Brief{
		Title: "Augmenting large language models with chemistry tools", FirstAuthor: "Andrés M Bran",
		Venue: "Nature Machine Intelligence", DOI: "10.1038/s42256-024-00832-8", Year: 2023,
	})
	st.Equal(t, []any{p.ArXiv, p.PMID, len(p.Authors), p.OpenAccessURL}, []any{"2304.05376", "38799228", 6, "https://www.nature.com/articles/s42256-024-00832-8.pdf"})
}

func TestLookup(t *testing.T) {
	lookup := func(reply st.Exchange) (source.Paper, error) {
		reply.Want = "POST /graph/v1/paper/batch?fields=" + fields + ` {"ids":["DOI:10.2139/ssrn.288970"]}`
		return Client{st.Play(t, Profile, reply)}.Lookup(t.Context(), citations.Ref{Kind: citations.DOI, ID: "10.2139/ssrn.288970"})
	}
	for _, synthetic := range []st.Exchange{{Synthetic: "[null]"}, {Status: 400, Synthetic: `{"error":"No valid paper ids given"}`}} {
		_, err := lookup(synthetic)
		st.Must(t, source.Absent, err)
	}
	p, err := lookup(st.Exchange{Recorded: "semanticscholar/batch-abstracts.json"})
	st.Must(t, source.Found, err)
	if p.Year != 2001 || !strings.HasPrefix(p.Abstract, "Most Difference-in-Difference") {
		t.Errorf("got %+v", p)
	}
}

func TestTroubles(t *testing.T) {
	st.Troubles(t, Profile, wantSearch, func(s *source.Service) error {
		_, err := Client{s}.Search(t.Context(), query)
		return err
	}, map[string]st.Trouble{
		"recorded 400": {Outcome: source.Failed, Reply: st.Exchange{Status: 400, Recorded: "semanticscholar/error-400.json"}},
		"recorded 403": {Outcome: source.Failed, Reply: st.Exchange{Status: 403, Recorded: "semanticscholar/error-403.json"}},
		"recorded 429": {Outcome: source.Throttled, Reply: st.Exchange{Status: 429, Recorded: "semanticscholar/error-429.json"}},

		"synthetic hits without their records": {Outcome: source.Failed, Reply: st.Exchange{Synthetic: `{"total":12,"offset":0}`}},
	})
}
