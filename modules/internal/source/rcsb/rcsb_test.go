package rcsb

import (
	"fmt"
	"testing"

	"github.com/scirouter/scirouter/modules/internal/source"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
)

func missing(file string) st.Exchange {
	return st.Exchange{Want: "GET /download/" + file, Status: 404, Synthetic: "<html>Not Found</html>"}
}

func TestEntry(t *testing.T) {
	holding := func(status int, body string) []st.Exchange {
		return []st.Exchange{missing("9ZZZ.pdb"), missing("9ZZZ.cif"), {Want: "GET /rest/v1/holdings/status/9ZZZ", Status: status, Synthetic: body}}
	}
	for name, c := range map[string]struct {
		id     string
		script []st.Exchange
		want   string
	}{
		"recorded legacy file": {"1AKI", []st.Exchange{{Want: "GET /download/1AKI.pdb", Recorded: "rcsb/1aki.pdb"}}, "pdb 116397 false "},
		"recorded, with its length stated": {"1AKI", []st.Exchange{{
			Want: "GET /download/1AKI.pdb", WantHeader: "Accept-Encoding: identity", Recorded: "rcsb/1aki.pdb", Header: map[string]string{"Content-Length": "116397"},
		}}, "pdb 116397 false "},
		"recorded mmCIF":        {"5I55", []st.Exchange{missing("5I55.pdb"), {Want: "GET /download/5I55.cif", Recorded: "rcsb/5i55.cif"}}, "cif 77527 false "},
		"synthetic extended id": {"pdb_10001abc", []st.Exchange{{Want: "GET /download/pdb_10001abc.cif", Synthetic: "data_x\n"}}, "cif 7 false "},
		"synthetic obsolete file": {"2BPL", []st.Exchange{{
			Want: "GET /download/2BPL.pdb", Synthetic: "HEADER\nOBSLTE     21-MAR-12 2BPL      4AMV\n",
		}}, "pdb 43 true 4AMV"},
		"synthetic unknown":    {"9ZZZ", holding(404, "{}"), "The PDB has no such entry"},
		"synthetic unreleased": {"9ZZZ", holding(200, `{"rcsb_repository_holdings_combined":{"status":"UNRELEASED"}}`), "This PDB entry has not been released"},
		"synthetic replaced": {"9ZZZ", holding(200, `{"rcsb_repository_holdings_combined":{"status":"REMOVED","id_code_replaced_by_latest":"8R76"}}`),
			"This PDB entry is obsolete (8R76 replaces it)"},
		"synthetic current without a file": {"9ZZZ", holding(200, `{"rcsb_repository_holdings_combined":{"status":"CURRENT"}}`),
			"RCSB PDB is having trouble (a current entry has no file)"},
		"synthetic 404 page in place of the index": {"9ZZZ", holding(404, "<html>Not Found</html>"),
			"RCSB PDB did not accept the request (HTTP 404)"},
		"synthetic outage":        {"9ZZZ", []st.Exchange{{Want: "GET /download/9ZZZ.pdb", Status: 502}}, "RCSB PDB is having trouble (HTTP 502)"},
		"synthetic page with 200": {"9ZZZ", []st.Exchange{{Want: "GET /download/9ZZZ.pdb", Synthetic: "<html>"}}, "RCSB PDB sent a reply that could not be read"},
	} {
		t.Run(name, func(t *testing.T) {
			entry, err := Client{st.Play(t, Profile, c.script...)}.Entry(t.Context(), c.id)
			got := fmt.Sprintf("%s %d %t %s", entry.Format, entry.Bytes, entry.Obsolete, entry.ReplacedBy)
			if source.OutcomeOf(err) != source.Found {
				got = err.Error()
			}
			st.Equal(t, got, c.want)
		})
	}
}
