package pubchem

import (
	"testing"
	"time"

	"github.com/scirouter/scirouter/modules/internal/source"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
)

const rest = "/rest/pug/compound/"

func play(t *testing.T, exchanges ...st.Exchange) Client {
	t.Helper()
	return Client{st.Play(t, Profile, exchanges...)}
}

func TestRecordedProperties(t *testing.T) {
	got, err := play(t, st.Exchange{Want: "GET " + rest + "cid/2519" + properties, Recorded: "pubchem/properties-three-cids.json"}).ByCID(t.Context(), 2519)
	st.Must(t, source.Found, err)
	st.Equal(t, got, Compound{
		CID: 2519, Title: "Caffeine", Formula: "C8H10N4O2", Weight: "194.19",
		InChIKey: "RYYVLZVUVIJVGH-UHFFFAOYSA-N", SMILES: "CN1C=NC2=C1C(=O)N(C(=O)N2C)C",
	})
}

func TestSyntheticSeveralMatches(t *testing.T) {
	const rows = `{"PropertyTable":{"Properties":[{"CID":21980959,"MolecularWeight":60.05,"IsomericSMILES":"C"},{"CID":176,"IUPACName":"acetic acid"}]}}`
	byName, err := play(t, st.Exchange{Want: "POST " + rest + "name" + properties + " name=a%2Fb%2C+c", Synthetic: rows}).ByName(t.Context(), "a/b, c")
	st.Must(t, source.Found, err)
	st.Equal(t, byName, Compound{CID: 21980959, Weight: "60.05", SMILES: "C", Ambiguous: true})

	const key = "QTBSBXVTEAMEQO-UHFFFAOYSA-N"
	byKey, err := play(t, st.Exchange{Want: "GET " + rest + "inchikey/" + key + properties, Synthetic: rows}).ByInChIKey(t.Context(), key)
	st.Must(t, source.Found, err)
	st.Equal(t, byKey, Compound{CID: 176, IUPACName: "acetic acid", Ambiguous: true})
}

func TestTroubles(t *testing.T) {
	st.Troubles(t, Profile, "POST "+rest+"name"+properties+" name=x", func(s *source.Service) error {
		_, err := Client{s}.ByName(t.Context(), "x")
		return err
	}, map[string]st.Trouble{
		"recorded not found":   {Outcome: source.Absent, Reply: st.Exchange{Status: 404, Recorded: "pubchem/fault-404-name-not-found.json"}},
		"recorded bad request": {Outcome: source.Failed, Reply: st.Exchange{Status: 400, Recorded: "pubchem/fault-400-invalid-property.json"}},
		// These two answer requests that we never make, and must not pass for absence.
		"recorded list of CIDs":   {Outcome: source.Failed, Reply: st.Exchange{Recorded: "pubchem/name-cids.txt"}},
		"recorded full record":    {Outcome: source.Failed, Reply: st.Exchange{Recorded: "pubchem/record-inchikey-two-cids.json"}},
		"synthetic CID alone":     {Outcome: source.Absent, Reply: st.Exchange{Synthetic: `{"PropertyTable":{"Properties":[{"CID":9}]}}`}},
		"synthetic CID 0":         {Outcome: source.Absent, Reply: st.Exchange{Synthetic: `{"PropertyTable":{"Properties":[{"CID":0,"SMILES":"C"}]}}`}},
		"synthetic busy with 404": {Outcome: source.Throttled, Reply: st.Exchange{Status: 404, Synthetic: `{"Fault":{"Code":"PUGREST.ServerBusy"}}`}},
		"synthetic 503 page":      {Outcome: source.Throttled, Reply: st.Exchange{Status: 503, Synthetic: "<html></html>"}},
		"synthetic timeout":       {Outcome: source.Failed, Reply: st.Exchange{Status: 504, Synthetic: `{"Fault":{"Code":"PUGREST.Timeout"}}`}},
	})
}

func TestRecordedStructures(t *testing.T) {
	got, err := play(t, st.Exchange{Want: "GET " + rest + "cid/2244/SDF?record_type=3d", Recorded: "pubchem/sdf-3d.sdf"}).Structure(t.Context(), 2244)
	st.Must(t, source.Found, err)
	st.Equal(t, got, Structure{URL: baseURL + "cid/2244/SDF?record_type=3d", Bytes: 4055})

	got, err = play(t,
		st.Exchange{Want: "GET " + rest + "cid/13136/SDF?record_type=3d", Status: 404, Synthetic: "Status: 404\nCode: PUGREST.NotFound\nMessage: No records found\n"},
		st.Exchange{Want: "GET " + rest + "cid/13136/SDF?record_type=2d", Recorded: "pubchem/sdf-2d.sdf"},
	).Structure(t.Context(), 13136)
	st.Must(t, source.Found, err)
	st.Equal(t, got, Structure{URL: baseURL + "cid/13136/SDF?record_type=2d", Bytes: 5465, Flat: true})
}

func TestCiting(t *testing.T) {
	for name, c := range map[string]struct {
		reply st.Exchange
		want  []string
	}{
		"recorded row without the list": {st.Exchange{Recorded: "pubchem/xrefs-row-without-key.json"}, nil},
		"synthetic none at all":         {st.Exchange{Status: 404, Synthetic: `{"Fault":{"Code":"PUGREST.NotFound"}}`}, nil},
		"synthetic second row": {
			st.Exchange{Synthetic: `{"InformationList":{"Information":[{"CID":22247451},{"CID":962,"PubMedID":[5,"6"]}]}}`}, []string{"5", "6"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.reply.Want = "GET " + rest + "cid/962/xrefs/PubMedID/JSON"
			got, err := play(t, c.reply).Citing(t.Context(), 962)
			st.Must(t, source.Found, err)
			st.Equal(t, got, c.want)
		})
	}
}

func TestSyntheticBlackLightStartsARest(t *testing.T) {
	c := play(t, st.Exchange{
		Want: "GET " + rest + "cid/9" + properties, Synthetic: `{"PropertyTable":{"Properties":[{"CID":9,"Title":"x"}]}}`,
		Header: map[string]string{"X-Throttling-Control": "Request Count status: Black (100%), Request Time status: Green (0%), Service status: Green (17%)"},
	})
	_, err := c.ByCID(t.Context(), 9)
	st.Must(t, source.Found, err)
	_, err = c.ByCID(t.Context(), 9)
	st.Must(t, source.Throttled, err)
	st.Equal(t, c.Health().RestsUntil.After(time.Now()), true)
}
