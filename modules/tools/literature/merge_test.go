package literature

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/modules/internal/source"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
)

func TestMergeKeepsTheFullestRecord(t *testing.T) {
	got := merge([]answer{
		{"crossref", []source.Paper{{Title: "Published title", DOI: "10.1/a", Year: 2024, Venue: "Journal", Authors: []string{"Group A"}}}},
		{"arxiv", []source.Paper{{Title: "Preprint title", ArXiv: "2301.00001", Year: 2023, Abstract: "The long abstract.", OpenAccessURL: "https://example.org/pdf"}}},
		{"bridge", []source.Paper{{Title: "x", DOI: "10.1/a", ArXiv: "2301.00001", PMID: "7", Abstract: "Short.", Authors: []string{"Group A", "Group B"}, Retracted: true}}},
	})
	st.Equal(t, len(got), 1)
	st.Equal(t, got[0].libraries, []string{"crossref", "arxiv", "bridge"})
	st.Equal(t, got[0].Paper, source.Paper{
		Title: "Published title", Authors: []string{"Group A", "Group B"}, Year: 2024, Venue: "Journal", Abstract: "The long abstract.",
		DOI: "10.1/a", ArXiv: "2301.00001", PMID: "7", OpenAccessURL: "https://example.org/pdf", Retracted: true,
	})
}

func TestRetractionInATitle(t *testing.T) {
	for title, want := range map[string]bool{"RETRACTED ARTICLE: A cure": true, "Retracted papers: a survey": false} {
		st.Equal(t, merge([]answer{{"a", []source.Paper{{Title: title}}}})[0].Retracted, want)
	}
}

func TestSamePaperByTitle(t *testing.T) {
	const long = "Non-invasive imaging of the beating heart in mice"
	for name, c := range map[string]struct {
		a, b source.Paper
		same bool
	}{
		"case and punctuation": {source.Paper{Title: long, DOI: "10.1/a"}, source.Paper{Title: strings.ToUpper(long) + ".", ArXiv: "1"}, true},
		"different DOIs":       {source.Paper{Title: long, DOI: "10.1/a"}, source.Paper{Title: long, DOI: "10.1/b"}, false},
		"a common title":       {source.Paper{Title: "Introduction"}, source.Paper{Title: "Introduction"}, false},
		"other authors":        {source.Paper{Title: long, Authors: []string{"Alpha A"}}, source.Paper{Title: long, Authors: []string{"A. Beta"}}, false},
		"an author either way": {source.Paper{Title: "Deep learning", Authors: []string{"Alpha B"}}, source.Paper{Title: "Deep Learning", Authors: []string{"B. Alpha"}}, true},
	} {
		if samePaper(&c.a, &c.b) != c.same {
			t.Errorf("%s: want %t", name, c.same)
		}
	}
}

func TestRanksInterleaveAndAgreementRises(t *testing.T) {
	list := func(ids ...string) (papers []source.Paper) {
		for _, id := range ids {
			papers = append(papers, source.Paper{Title: id, DOI: id})
		}
		return papers
	}
	var order []string
	for _, p := range merge([]answer{{"a", list("a1", "a2", "both", "a2")}, {"b", list("b1", "b2", "both")}}) {
		order = append(order, p.Title)
	}
	st.Equal(t, fmt.Sprint(order), "[both a1 b1 a2 b2]")
}
