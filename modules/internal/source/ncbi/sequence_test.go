package ncbi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/modules/internal/source"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
)

const utils = "GET /entrez/eutils/"

func play(t *testing.T, exchanges ...st.Exchange) Client {
	t.Helper()
	return Client{st.Play(t, Profile, exchanges...)}
}

func wantSummary(db, id string) string {
	return utils + "esummary.fcgi?db=" + db + "&id=" + id + "&retmode=json&tool=scirouter"
}

func wantFASTA(db, id string, span ...int) string {
	want := utils + "efetch.fcgi?db=" + db + "&id=" + id + "&retmode=text&rettype=fasta"
	if span != nil {
		want += fmt.Sprintf("&seq_start=%d&seq_stop=%d", span[0], span[1])
	}
	return want + "&tool=scirouter"
}

func wantLinks(db, id, name string) string {
	return utils + "elink.fcgi?db=pubmed&dbfrom=" + db + "&id=" + id + "&linkname=" + name + "&retmode=json&tool=scirouter"
}

func syntheticSummary(db, accession string, length int) st.Exchange {
	return st.Exchange{Want: wantSummary(db, accession), Synthetic: fmt.Sprintf(
		`{"result":{"uids":["7"],"7":{"uid":"7","accessionversion":%q,"slen":%d,"moltype":"dna"}}}`, accession, length)}
}

func TestRecordedSummaries(t *testing.T) {
	for _, c := range []struct {
		file, asked string
		want        Record
	}{
		{"nuccore-mrna.json", "NM_003002.4", Record{"1519245278", "NM_003002.4", 1339, "rna", "2021-07-05", "", "", "nuccore"}},
		{"nuccore-replaced.json", "NM_003002.2", Record{"222352156", "NM_003002.2", 1382, "rna", "2013-02-02", "replaced", "NM_003002.3", "nuccore"}},
		{"nuccore-unversioned-chromosome.json", "NC_000022", Record{"568815576", "NC_000022.11", 50818468, "dna", "2021-05-16", "", "", "nuccore"}},
		{"protein.xml", "AAO47091", Record{"28800982", "AAO47091.1", 268, "protein", "2016-07-25", "", "", "protein"}},
	} {
		t.Run(c.file, func(t *testing.T) {
			got, err := play(t, st.Exchange{Want: wantSummary(c.want.database, c.asked), Recorded: "ncbi/esummary-" + c.file}).Record(t.Context(), c.asked)
			st.Must(t, source.Found, err)
			st.Equal(t, got, c.want)
		})
	}
}

func TestRecordedMissTriesBothDatabases(t *testing.T) {
	const file = "ncbi/esummary-nuccore-invalid-id.json"
	_, err := play(t,
		st.Exchange{Want: wantSummary("nuccore", "CYP2D6"), Recorded: file},
		st.Exchange{Want: wantSummary("protein", "CYP2D6"), Recorded: file},
	).Record(t.Context(), "CYP2D6")
	st.Equal[error](t, err, errNoAccession)

	_, err = play(t,
		st.Exchange{Want: wantSummary("nuccore", "CYP2D6"), Recorded: file},
		st.Exchange{Want: wantSummary("protein", "CYP2D6"), Status: 502},
	).Record(t.Context(), "CYP2D6")
	st.Must(t, source.Failed, err)
}

func TestRecordedSequences(t *testing.T) {
	const setbp1, chr1 = " SET-binding protein isoform a [Homo sapiens]", " Homo sapiens chromosome 1, GRCh37.p13 Primary Assembly"
	for _, c := range []struct {
		file, db, accession string
		length              int
		span                []int
		header, start       string
		residues            int
	}{
		{"protein-whole", "protein", "NP_056374.2", 1596, nil, "NP_056374.2" + setbp1, "MESRETLSSSRQ", 1596},
		{"protein-range", "protein", "NP_056374.2", 1596, []int{1, 10}, "NP_056374.2:1-10" + setbp1, "MESRETLSSS", 10},
		{"nuccore-range", "nuccore", "NC_000001.10", 249250621, []int{2000001, 2000025}, "NC_000001.10:2000001-2000025" + chr1, "ATCACACGTGCA", 25},
		{"nuccore-range-all-n", "nuccore", "NC_000001.10", 249250621, []int{1, 25}, "NC_000001.10:1-25" + chr1, "NNNNNNNNNNNN", 25},
	} {
		t.Run(c.file, func(t *testing.T) {
			l := Locator{Accession: c.accession}
			if c.span != nil {
				l.Start, l.Stop = int64(c.span[0]), int64(c.span[1])
			}
			got, err := play(t, syntheticSummary(c.db, c.accession, c.length),
				st.Exchange{Want: wantFASTA(c.db, c.accession, c.span...), Recorded: "ncbi/efetch-" + c.file + ".fasta"},
			).Sequence(t.Context(), l, 10000)
			st.Must(t, source.Found, err)
			st.Equal(t, []any{got.Header, got.Residues[:len(c.start)], len(got.Residues), got.Length}, []any{c.header, c.start, c.residues, int64(c.residues)})
		})
	}
}

// The recording is the whole genome; the stand-in cuts it as efetch does.
func TestRecordedMitochondrion(t *testing.T) {
	const accession, title = "NC_012920.1", " Homo sapiens mitochondrion, complete genome"
	_, genome, _ := strings.Cut(st.Recording(t, "ncbi/efetch-nuccore-mitochondrion.fasta"), "\n")
	genome = strings.ReplaceAll(genome, "\n", "")
	fetch := func(l Locator, from, to int) Sequence {
		got, err := play(t, syntheticSummary("nuccore", accession, len(genome)), st.Exchange{
			Want:      wantFASTA("nuccore", accession, from, to),
			Synthetic: fmt.Sprintf(">%s:%d-%d%s\n%s\n\n", accession, from, to, title, genome[from-1:to]),
		}).Sequence(t.Context(), l, 10000)
		st.Must(t, source.Found, err)
		return got
	}
	whole := fetch(Locator{Accession: accession}, 1, 10000)
	st.Equal(t, []any{whole.Header, whole.Length, len(whole.Residues), whole.Residues[:12]}, []any{accession + title, int64(16569), 10000, "GATCACAGGTCT"})
	gene := fetch(Locator{accession, 648, 1601}, 648, 1601)
	st.Equal(t, []any{gene.Length, gene.Residues[:12], gene.Residues[942:]}, []any{int64(954), "AATAGGTTTGGT", "ACTTGGACGAAC"})
	long := fetch(Locator{accession, 2, 16000}, 2, 10001)
	st.Equal(t, []any{long.Header, long.Length}, []any{accession + ":2-16000" + title, int64(15999)})
}

func TestFetchErrors(t *testing.T) {
	for name, c := range map[string]struct {
		reply   st.Exchange
		outcome source.Outcome
		says    string
	}{
		"recorded unknown id":         {st.Exchange{Status: 400, Recorded: "ncbi/efetch-400-unknown-id.txt"}, source.Absent, "no such accession"},
		"recorded start past the end": {st.Exchange{Status: 400, Recorded: "ncbi/efetch-400-start-beyond-end.txt"}, source.Absent, "has 600 positions"},
		"recorded back-end timeout":   {st.Exchange{Status: 400, Recorded: "ncbi/efetch-400-backend-timeout.xml"}, source.Failed, "having trouble"},
		"synthetic short sequence":    {st.Exchange{Synthetic: ">NM_9.9 x\nACGT\n"}, source.Failed, "having trouble"},
		"synthetic error in sequence": {st.Exchange{Synthetic: ">NM_9.9 x\nACGT\nError:"}, source.Failed, "having trouble"},
		"synthetic text with 200":     {st.Exchange{Synthetic: "Failed to retrieve sequence"}, source.Failed, "having trouble"},
	} {
		t.Run(name, func(t *testing.T) {
			c.reply.Want = wantFASTA("nuccore", "NM_9.9")
			_, err := play(t, syntheticSummary("nuccore", "NM_9.9", 10), c.reply).Sequence(t.Context(), Locator{Accession: "NM_9.9"}, 10000)
			st.Must(t, c.outcome, err)
			if !strings.Contains(err.Error(), c.says) {
				t.Errorf("%q does not say %q", err, c.says)
			}
		})
	}
}

func TestSummaryTroubles(t *testing.T) {
	st.Troubles(t, Profile, wantSummary("nuccore", "NM_9.9"), func(s *source.Service) error {
		_, err := Client{s}.Record(t.Context(), "NM_9.9")
		return err
	}, map[string]st.Trouble{
		"recorded rate limit":     {Outcome: source.Throttled, Reply: st.Exchange{Status: 429, Recorded: "ncbi/rate-limit.json"}},
		"synthetic bad key":       {Outcome: source.Failed, Reply: st.Exchange{Status: 400, Synthetic: `{"error":"API key invalid","api-key":"k"}`}},
		"synthetic other error":   {Outcome: source.Failed, Reply: st.Exchange{Synthetic: `{"error":"Database is down","result":{"uids":[]}}`}},
		"synthetic record outage": {Outcome: source.Failed, Reply: st.Exchange{Synthetic: `{"result":{"uids":["7"],"7":{"error":"timeout"}}}`}},
	})
}

func TestReplacedVersionFallsBackOnTheCurrentLinks(t *testing.T) {
	record, pmids, err := play(t,
		st.Exchange{Want: wantSummary("nuccore", "NM_003002.2"), Recorded: "ncbi/esummary-nuccore-replaced.json"},
		st.Exchange{Want: wantLinks("nuccore", "222352156", "nuccore_pubmed"), Recorded: "ncbi/elink-no-links.json"},
		st.Exchange{Want: wantLinks("nuccore", "222352156", "nuccore_pubmed_refseq"), Recorded: "ncbi/elink-no-links.json"},
		st.Exchange{Want: wantSummary("nuccore", "NM_003002"), Recorded: "ncbi/esummary-nuccore-mrna.json"},
		st.Exchange{Want: wantLinks("nuccore", "1519245278", "nuccore_pubmed"), Synthetic: `{"linksets":[{"linksetdbs":[{"linkname":"nuccore_pubmed","links":["5"]}]}]}`},
		st.Exchange{Want: wantLinks("nuccore", "1519245278", "nuccore_pubmed_refseq"), Recorded: "ncbi/elink-no-links.json"},
	).CitingRecord(t.Context(), "NM_003002.2")
	st.Must(t, source.Found, err)
	st.Equal(t, []any{record.Accession, pmids}, []any{"NM_003002.4", []string{"5"}})
}

func TestRecordedLinksAreChosenByName(t *testing.T) {
	for name, count := range map[string]int{"nuccore_nuccore_mrna": 5, "nuccore_nuccore_comp": 1} {
		want := strings.Replace(wantLinks("nuccore", "LRG_24", name), "db=pubmed", "db=nuccore", 1)
		ids, err := play(t, st.Exchange{Want: want, Recorded: "ncbi/elink-two-linknames.json"}).links(t.Context(), "nuccore", "nuccore", "LRG_24", name)
		st.Must(t, source.Found, err)
		st.Equal(t, len(ids), count)
	}
}

func TestLinkTroubles(t *testing.T) {
	st.Troubles(t, Profile, wantLinks("gene", "7", "gene_pubmed"), func(s *source.Service) error {
		_, err := Client{s}.CitingGene(t.Context(), Gene{UID: "7"})
		return err
	}, map[string]st.Trouble{
		"synthetic error in a link set": {Outcome: source.Failed, Reply: st.Exchange{Synthetic: `{"linksets":[{"ERROR":"Couldn't resolve #exLinkSrv2"}]}`}},
		"synthetic broken JSON":         {Outcome: source.Failed, Reply: st.Exchange{Synthetic: "{\"linksets\":[],\"ERROR\":\"TXCLIENT\n\"}"}},
		"synthetic other list alone":    {Outcome: source.Failed, Reply: st.Exchange{Synthetic: `{"linksets":[{"linksetdbs":[{"linkname":"weighted","links":["1"]}]}]}`}},
	})
}

func TestPassingFaultIsRetriedOnce(t *testing.T) {
	outage := st.Exchange{Want: wantSummary("nuccore", "U00096"), Status: 400, Synthetic: "<eFetchResult><ERROR>Timeout</ERROR></eFetchResult>"}
	url := st.Serve(t, outage, syntheticSummary("nuccore", "U00096", 5), outage, outage)
	service, err := st.NewSet().Add(Profile, source.Settings{URL: url, Rate: st.NoLimit})
	st.Must(t, source.Found, err)
	for _, outcome := range []source.Outcome{source.Found, source.Failed} {
		_, err = Client{service}.Record(t.Context(), "U00096")
		st.Must(t, outcome, err)
	}
}

func TestDatabases(t *testing.T) {
	for want, accessions := range map[string]string{
		"protein": "NP_056374.2 WP_000001 AAO47091.1 P04637 Q9BRQ4 A0A023GPI8 1HEL_A",
		"nuccore": "NC_012920.1 NZ_CP009072.1 U00096.3 MN908947 AAAA02000001 LRG_24",
	} {
		for accession := range strings.FieldsSeq(accessions) {
			if _, err := ParseLocator(accession); err != nil || databases(accession)[0] != want {
				t.Errorf("%s: %v, first in %s", accession, err, databases(accession)[0])
			}
		}
	}
}
