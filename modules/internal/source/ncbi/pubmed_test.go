package ncbi

import (
	"strings"
	"testing"

	"github.com/scirouter/scirouter/modules/internal/citations"
	"github.com/scirouter/scirouter/modules/internal/source"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
)

func wantFull(id string) string {
	return utils + "efetch.fcgi?db=pubmed&id=" + id + "&retmode=xml&tool=scirouter"
}

func TestRecordedArticleSummary(t *testing.T) {
	papers, err := play(t, st.Exchange{Want: wantSummary("pubmed", "40642746"), Recorded: "ncbi/esummary-pubmed.json"}).Papers(t.Context(), []string{"40642746"})
	st.Must(t, source.Found, err)
	st.Equal(t, st.BriefOf(papers[0]), st.Brief{
		Title: "Interaction of ferroptosis and cuproptosis in the perspective of pulmonary hypertension.", FirstAuthor: "Yang Y",
		Venue: "Frontiers in cardiovascular medicine", DOI: "10.3389/fcvm.2025.1611449", Year: 2025,
	})
	st.Equal(t, papers[0].Chapter, false)
}

func TestChapter(t *testing.T) {
	summary := st.Exchange{Want: wantSummary("pubmed", "20301577,9"), Synthetic: `{"result":{"uids":["9","20301577"],
		"9":{"uid":"9","error":"cannot get document summary"},
		"20301577":{"uid":"20301577","doctype":"chapter","title":"CACNA1C-Related Disorders","booktitle":"GeneReviews®","pubdate":"1993",
		"docdate":"2006 Feb 15 [updated 2024 Dec 19]","authors":[{"name":"Adam MP","authtype":"Editor"},{"name":"Napolitano C","authtype":"Author"}]}}}`}
	for name, full := range map[string]st.Exchange{
		"recorded full record":    {Recorded: "ncbi/efetch-pubmed-genereviews.xml"},
		"synthetic summary alone": {Status: 502},
	} {
		t.Run(name, func(t *testing.T) {
			full.Want = wantFull("20301577")
			papers, err := play(t, summary, full).Papers(t.Context(), []string{"20301577", "9"})
			st.Must(t, source.Found, err)
			st.Equal(t, st.BriefOf(papers[0]), st.Brief{Title: "CACNA1C-Related Disorders", FirstAuthor: "Napolitano C", Venue: "GeneReviews®", Year: 2024})
			st.Equal(t, []any{len(papers), papers[0].Chapter, papers[0].Abstract != ""}, []any{1, true, full.Recorded != ""})
		})
	}
}

func TestRecordedCollectiveAuthor(t *testing.T) {
	p, err := play(t, st.Exchange{Want: wantFull("34843274"), Recorded: "ncbi/efetch-pubmed-collective-author.xml"}).
		Lookup(t.Context(), citations.Ref{Kind: citations.PMID, ID: "34843274"})
	st.Must(t, source.Found, err)
	st.Equal(t, []any{p.Authors, p.Year, p.DOI, p.Venue}, []any{
		[]string{"Guideline Development Panel for the Treatment of Depressive Disorders"}, 2022, "10.1037/amp0000904", "The American psychologist",
	})
	if !strings.HasPrefix(p.Abstract, "The American Psychological Association") {
		t.Errorf("the abstract is %q", p.Abstract)
	}
}

func TestRecordedUnknownPMIDs(t *testing.T) {
	_, err := play(t, st.Exchange{Want: wantFull("99"), Recorded: "ncbi/efetch-pubmed-unknown-ids.xml"}).Lookup(t.Context(), citations.Ref{Kind: citations.PMID, ID: "99"})
	st.Must(t, source.Absent, err)

	papers, err := play(t, st.Exchange{Want: wantSummary("pubmed", "99"), Recorded: "ncbi/esummary-pubmed-unknown-id.xml"}).Papers(t.Context(), []string{"99"})
	st.Must(t, source.Found, err)
	st.Equal(t, len(papers), 0)

	_, err = play(t, st.Exchange{Want: wantSummary("pubmed", "98,99"), Recorded: "ncbi/esummary-pubmed-unknown-id.xml"}).Papers(t.Context(), []string{"98", "99"})
	st.Must(t, source.Failed, err)
}

func TestFullRecordTroubles(t *testing.T) {
	st.Troubles(t, Profile, wantFull("99"), func(s *source.Service) error {
		_, err := Client{s}.Lookup(t.Context(), citations.Ref{Kind: citations.PMID, ID: "99"})
		return err
	}, map[string]st.Trouble{})
}
