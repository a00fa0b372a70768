package literature

import (
	"strings"

	"github.com/scirouter/scirouter/modules/tools"
	"github.com/scirouter/scirouter/modules/tools/internal/research"
)

type fields struct {
	Items         []item   `json:"items"`
	FailedSources []string `json:"failedSources,omitempty"`
}

type item struct {
	N             int      `json:"n"`
	Title         string   `json:"title"`
	Authors       []string `json:"authors"`
	Year          int      `json:"year,omitempty"`
	Venue         string   `json:"venue,omitempty"`
	DOI           string   `json:"doi,omitempty"`
	ArXiv         string   `json:"arxiv,omitempty"`
	PMID          string   `json:"pmid,omitempty"`
	URL           string   `json:"url"`
	OpenAccessURL string   `json:"openAccessUrl,omitempty"`
	Abstract      string   `json:"abstract,omitempty"`
	Source        string   `json:"source"`
	Retracted     bool     `json:"retracted,omitempty"`
}

func (s survey) result(papers []*merged, locale tools.Locale) *tools.Result {
	f := fields{Items: make([]item, len(papers)), FailedSources: s.failed}
	references := make([]tools.Reference, len(papers))
	text := &research.Lines{Locale: locale}
	openCopy, from := tools.Text{EN: "open copy: ", ZH: "开放获取："}.In(locale), tools.Text{EN: "from ", ZH: "来自 "}.In(locale)
	for i, p := range papers {
		it := item{
			N: i + 1, Title: p.Title, Authors: append([]string{}, p.Authors...), Year: p.Year, Venue: p.Venue,
			DOI: p.DOI, ArXiv: p.ArXiv, PMID: p.PMID, URL: p.url(), OpenAccessURL: p.OpenAccessURL,
			Abstract: p.Abstract, Source: strings.Join(p.libraries, ", "), Retracted: p.Retracted,
		}
		f.Items[i] = it
		references[i] = tools.Reference{URLs: []string{it.URL, it.OpenAccessURL}, DOI: it.DOI, PMID: it.PMID, ArXiv: it.ArXiv, Retracted: it.Retracted}

		text.Add("%d. %s%s", it.N, research.RetractionMark(it.Retracted, locale), it.Title)
		text.Detail(strings.Join(it.Authors, ", "), it.Venue, research.Labelled("", it.Year))
		text.Detail(research.Labelled("doi:", it.DOI), research.Labelled("arXiv:", it.ArXiv), research.Labelled("PMID ", it.PMID), from+it.Source)
		text.Detail(it.URL, research.Labelled(openCopy, it.OpenAccessURL))
		text.Detail(it.Abstract)
	}
	if len(papers) == 0 {
		text.Say("No papers were found in %s.", "在 %s 里没有找到文献。", strings.Join(s.titles, ", "))
	}
	if len(s.failures) > 0 {
		text.Say("Some sources did not answer, so papers may be missing: %s", "部分来源没有应答，结果可能不全：%s", research.Join(s.failures))
	}
	return &tools.Result{
		Text: text.String(), Structured: f, References: references,
		Summary: tools.Text{EN: "papers: %d", ZH: "文献 %d 条"}.Format(len(papers)).In(locale),
	}
}
