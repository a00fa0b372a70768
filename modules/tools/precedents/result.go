package precedents

import (
	"cmp"
	"encoding/json"

	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
	"github.com/scirouter/scirouter/modules/tools/internal/research"
)

type fields struct {
	Basis     string  `json:"basis"`
	BasisKey  string  `json:"basisKey"`
	Source    string  `json:"source"`
	Total     int     `json:"total"`
	Papers    []paper `json:"papers"`
	Ambiguous bool    `json:"ambiguous"`
	FetchedAt string  `json:"fetchedAt"`
}

type paper struct {
	PMID        string           `json:"pmid"`
	DOI         nullable[string] `json:"doi"`
	Title       string           `json:"title"`
	Journal     string           `json:"journal"`
	Year        nullable[int]    `json:"year"`
	FirstAuthor nullable[string] `json:"firstAuthor"`
	Chapter     bool             `json:"chapter"`
	URL         string           `json:"url"`
	Retracted   bool             `json:"retracted,omitempty"`
}

// nullable encodes a zero value as null.
type nullable[V comparable] struct{ value V }

func (n nullable[V]) MarshalJSON() ([]byte, error) {
	if n.value == *new(V) {
		return []byte("null"), nil
	}
	return json.Marshal(n.value)
}

func newFields(kind string, found linked, total int, papers []source.Paper) fields {
	f := fields{
		Basis: kind, BasisKey: found.name, Source: found.source, Total: total,
		Papers: make([]paper, len(papers)), Ambiguous: found.ambiguous, FetchedAt: research.Now(),
	}
	for i, p := range papers {
		f.Papers[i] = paper{
			PMID: p.PMID, DOI: nullable[string]{p.DOI}, Title: p.Title, Journal: p.Venue, Year: nullable[int]{p.Year},
			FirstAuthor: nullable[string]{cmp.Or(p.Authors...)}, Chapter: p.Chapter, URL: p.URL, Retracted: p.Retracted,
		}
	}
	return f
}

func (f fields) answer(locale tools.Locale) research.Answer {
	text := &research.Lines{Locale: locale}
	text.Say("PubMed records linked to %s: %d, of which the newest %d follow.", "PubMed 里与 %s 相关联的文献共 %d 篇，以下是最新的 %d 篇。", f.BasisKey, f.Total, len(f.Papers))
	if f.Total == 0 {
		text = &research.Lines{Locale: locale}
		text.Say("%s exists, but no PubMed record is linked to it.", "%s 存在，但 PubMed 里没有与它相关联的文献。", f.BasisKey)
	}
	if f.Ambiguous {
		text.Say("Note: more than one record matched. Check that this is the one that you meant.", "注意：对上了不止一条记录，请确认这是你要的那一条。")
	}
	references := make([]tools.Reference, len(f.Papers))
	for i, p := range f.Papers {
		journal := p.Journal
		if p.Chapter {
			journal = tools.Text{EN: "chapter of %s", ZH: "%s 的章节"}.Format(journal).In(locale)
		}
		text.Add("%d. %s%s", i+1, research.RetractionMark(p.Retracted, locale), p.Title)
		text.Detail(p.FirstAuthor.value, journal, research.Labelled("", p.Year.value), "PMID "+p.PMID, research.Labelled("doi:", p.DOI.value), p.URL)
		references[i] = tools.Reference{DOI: p.DOI.value, PMID: p.PMID, Retracted: p.Retracted}
	}
	text.Say("Links from %s, fetched %s.", "关联来自 %s，取回于 %s。", f.Source, f.FetchedAt)
	return research.Answer{
		Text: text.String(), Fields: f, References: references,
		Summary: tools.Text{EN: "%s, %d of %d papers", ZH: "%s %d 篇（共 %d 篇）"}.Format(f.Basis, len(f.Papers), f.Total).In(locale),
	}
}
