package identifier

import (
	"context"
	"strings"

	"github.com/scirouter/scirouter/modules/internal/source/ncbi"
	"github.com/scirouter/scirouter/modules/tools"
	"github.com/scirouter/scirouter/modules/tools/internal/research"
)

type sequenceFields struct {
	Accession string `json:"accession"`
	Source    string `json:"source"`
	Molecule  string `json:"molecule"`
	Start     *int64 `json:"start"`
	Stop      *int64 `json:"stop"`
	Header    string `json:"header"`
	Length    int64  `json:"length"`
	Sequence  string `json:"sequence"`
	Truncated bool   `json:"truncated"`
	Release   string `json:"release"`
	SourceURL string `json:"sourceUrl"`
	FetchedAt string `json:"fetchedAt"`
}

func (t *Tool) sequence(ctx context.Context, locale tools.Locale, typed string) (*tools.Result, error) {
	locator, err := ncbi.ParseLocator(typed)
	if err != nil {
		return nil, research.Failure(err)
	}
	if t.ncbi == nil {
		return nil, research.Off(ncbi.Profile)
	}
	return t.cache.Result(ctx, locale, "sequence "+locator.String(), func(ctx context.Context) (research.Answer, error) {
		s, err := ncbi.Client{Service: t.ncbi}.Sequence(ctx, locator, int64(t.MaxResidues))
		if err != nil {
			return research.Answer{}, err
		}
		f := sequenceFields{
			Accession: s.Record.Accession, Source: ncbi.Profile.Name, Molecule: s.Record.Molecule,
			Header: s.Header, Length: s.Length, Sequence: s.Residues, Truncated: int64(len(s.Residues)) < s.Length,
			Release: s.Record.Updated, SourceURL: s.URL, FetchedAt: research.Now(),
		}
		if locator.Start > 0 {
			f.Start, f.Stop = &locator.Start, &locator.Stop
		}
		return research.Answer{
			Text: sequenceText(f, s.Record, locale), Fields: f,
			Summary:    tools.Text{EN: "sequence, %d positions", ZH: "序列 %d 位"}.Format(f.Length).In(locale),
			References: []tools.Reference{{URLs: []string{s.URL, s.Record.URL()}, Read: true}},
		}, nil
	})
}

func sequenceText(f sequenceFields, record ncbi.Record, locale tools.Locale) string {
	text := &research.Lines{Locale: locale}
	start := int64(1)
	if f.Start == nil {
		text.Say("NCBI %s, whole record: %s, length %d, last changed %s", "NCBI %s 整条记录：%s，长度 %d，最近更新于 %s", f.Accession, f.Molecule, f.Length, f.Release)
	} else {
		start = *f.Start
		text.Say("NCBI %s, positions %d-%d: %s, length %d, last changed %s", "NCBI %s 第 %d-%d 位：%s，长度 %d，最近更新于 %s",
			f.Accession, start, *f.Stop, f.Molecule, f.Length, f.Release)
	}
	switch {
	case record.ReplacedBy != "":
		text.Say("Note: %s has replaced this version.", "注意：这个版本已被 %s 取代。", record.ReplacedBy)
	case record.Status != "":
		text.Say("Note: this record is not live (status: %s).", "注意：这条记录已失效（状态：%s）。", strings.ToLower(record.Status))
	}
	text.Add(">%s\n%s", f.Header, f.Sequence)
	if shown := int64(len(f.Sequence)); f.Truncated {
		text.Say("Truncated after %d positions. To read on, ask for %s:%d-%d.", "只给出了前 %d 位。要继续读，请查 %s:%d-%d。",
			shown, f.Accession, start+shown, start+min(2*shown, f.Length)-1)
	}
	provenance(text, f.SourceURL, f.FetchedAt)
	return text.String()
}
