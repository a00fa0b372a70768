package ncbi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/modules/internal/source"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
)

func wantSearch(db, term string) string {
	return utils + "esearch.fcgi?db=" + db + "&retmax=20&retmode=json&term=" + term + "&tool=scirouter"
}

func syntheticSearch(term string, ids ...string) st.Exchange {
	list := ""
	if ids != nil {
		list = `"` + strings.Join(ids, `","`) + `"`
	}
	return st.Exchange{
		Want:      wantSearch("gene", term+" AND alive[prop]"),
		Synthetic: fmt.Sprintf(`{"esearchresult":{"count":"%d","idlist":[%s]}}`, len(ids), list),
	}
}

const inHumans = ` AND "Homo sapiens"[orgn]`

var il21 = st.Exchange{Want: wantSummary("gene", "59067"), Recorded: "ncbi/esummary-gene.json"}

func TestGene(t *testing.T) {
	twoAliases := st.Exchange{Want: wantSummary("gene", "1,2,3"), Synthetic: `{"result":{"uids":["1","2","3"],
		"1":{"uid":"1","name":"LOOSE"},"2":{"uid":"2","name":"B","otheraliases":"Q, X-1"},"3":{"uid":"3","name":"C","otheraliases":"X1"}}}`}
	for name, c := range map[string]struct {
		symbol, organism string
		script           []st.Exchange
		want             string
	}{
		"official symbol": {"il21", "人", []st.Exchange{syntheticSearch("il21[pref]"+inHumans, "59067"), il21}, "59067 IL21 9606 false"},
		"alias": {"IL–21", "9606", []st.Exchange{
			syntheticSearch("IL-21[pref] AND txid9606[orgn]"), syntheticSearch("IL-21[gene] AND txid9606[orgn]", "59067"), il21,
		}, "59067 IL21 9606 false"},
		"no organism prefers human": {"IL21", "", []st.Exchange{
			syntheticSearch("IL21[pref]"+inHumans, "59067"), il21, syntheticSearch("IL21[gene]", "60505", "59067"),
		}, "59067 IL21 9606 true"},
		"Greek letter": {"TNF-α", "human", []st.Exchange{
			syntheticSearch(`TNF-alpha[pref] AND "human"[orgn]`), syntheticSearch(`TNF-alpha[gene] AND "human"[orgn]`),
		}, errNoGene.Error()},
		"Gene ID": {"59067", "", []st.Exchange{il21}, "59067 IL21 9606 false"},
		"synthetic alias of two genes elsewhere": {"X1", "", []st.Exchange{
			syntheticSearch("X1[pref]" + inHumans), syntheticSearch("X1[gene]" + inHumans),
			syntheticSearch("X1[pref]"), syntheticSearch("X1[gene]", "1", "2", "3"), twoAliases,
		}, "2 B  true"},
		"syntax stays text": {`TP53[sym] OR (x*)`, `human"[orgn] NOT "a`, []st.Exchange{
			syntheticSearch(`"TP53 sym or x"[pref] AND "human orgn not a"[orgn]`), syntheticSearch(`"TP53 sym or x"[gene] AND "human orgn not a"[orgn]`),
		}, errNoGene.Error()},
		"synthetic unknown organism": {"IL21", "Nonesuch", []st.Exchange{{
			Want:      wantSearch("gene", `IL21[pref] AND "Nonesuch"[orgn] AND alive[prop]`),
			Synthetic: `{"esearchresult":{"count":"1","idlist":["59067"],"errorlist":{"phrasesnotfound":["Nonesuch[orgn]"]}}}`,
		}}, errNoOrganism.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			gene, err := play(t, c.script...).Gene(t.Context(), c.symbol, c.organism)
			got := fmt.Sprint(gene.UID, " ", gene.Symbol, " ", gene.Organism.TaxID, " ", gene.Ambiguous)
			if err != nil {
				got = err.Error()
			}
			st.Equal(t, got, c.want)
		})
	}
}

func TestRecordedSearches(t *testing.T) {
	found, err := play(t, st.Exchange{Want: wantSearch("pubmed", "PTEN"), Recorded: "ncbi/esearch-pubmed.json"}).search(t.Context(), "pubmed", "PTEN")
	st.Must(t, source.Found, err)
	st.Equal(t, []any{found.Count, found.IDs}, []any{source.Scalar("3"), []string{"32150788", "29373119", "17427195"}})

	found, err = play(t, st.Exchange{Want: wantSearch("taxonomy", "x"), Recorded: "ncbi/esearch-phrase-not-found.xml"}).search(t.Context(), "taxonomy", "x")
	st.Must(t, source.Found, err)
	st.Equal(t, []any{found.Count, found.Errors.Dropped}, []any{source.Scalar("0"), []string{"Chironomus riparius[Next Level]"}})
}

func TestSearchTroubles(t *testing.T) {
	st.Troubles(t, Profile, wantSearch("gene", "TP53[pref]"+inHumans+" AND alive[prop]"), func(s *source.Service) error {
		_, err := Client{s}.Gene(t.Context(), "TP53", "")
		return err
	}, map[string]st.Trouble{
		"recorded back-end error": {Outcome: source.Failed, Reply: st.Exchange{Recorded: "ncbi/esearch-backend-error.xml"}},
		"synthetic error in JSON": {Outcome: source.Failed, Reply: st.Exchange{Synthetic: `{"esearchresult":{"ERROR":"Search Backend failed"}}`}},
	})
}
