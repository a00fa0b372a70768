package identifier

import (
	"context"
	"strconv"

	"github.com/scirouter/scirouter/modules/internal/source/pubchem"
	"github.com/scirouter/scirouter/modules/internal/source/rcsb"
	"github.com/scirouter/scirouter/modules/tools"
	"github.com/scirouter/scirouter/modules/tools/internal/research"
)

type structureFields struct {
	Ref       string `json:"ref"`
	Source    string `json:"source"`
	ID        string `json:"id"`
	Format    string `json:"format"`
	Bytes     int64  `json:"bytes"`
	SourceURL string `json:"sourceUrl"`
	PageURL   string `json:"pageUrl"`
	FetchedAt string `json:"fetchedAt"`
}

var errNotAStructure = &tools.Failure{Cause: tools.Text{
	EN: "That is not a structure id: give a PDB id such as pdb:1HEL, or a PubChem CID such as pubchem:2519",
	ZH: "这不是结构的标识符：请给 PDB 编号（如 pdb:1HEL）或 PubChem CID（如 pubchem:2519）",
}}

func (t *Tool) structure(ctx context.Context, locale tools.Locale, typed string) (*tools.Result, error) {
	// Four bare digits would fit both; they are far likelier to be a CID.
	if cid, ok := pubchem.ParseCID(typed); ok {
		return t.compoundStructure(ctx, locale, cid)
	}
	id, ok := rcsb.ParseID(typed)
	switch {
	case !ok:
		return nil, errNotAStructure
	case t.rcsb == nil:
		return nil, research.Off(rcsb.Profile)
	}
	ref := "pdb:" + id
	return t.cache.Result(ctx, locale, ref, func(ctx context.Context) (research.Answer, error) {
		entry, err := rcsb.Client{Service: t.rcsb}.Entry(ctx, id)
		if err != nil {
			return research.Answer{}, err
		}
		var note tools.Text
		switch {
		case entry.ReplacedBy != "":
			note = tools.Text{EN: "this entry is obsolete; %s replaces it", ZH: "这个条目已作废，由 %s 取代"}.Format(entry.ReplacedBy)
		case entry.Obsolete:
			note = tools.Text{EN: "this entry is obsolete", ZH: "这个条目已作废"}
		}
		return structureFields{
			Ref: ref, Source: rcsb.Profile.Name, ID: id, Format: entry.Format, Bytes: entry.Bytes, SourceURL: entry.URL, PageURL: entry.PageURL,
		}.answer(note, locale), nil
	})
}

func (t *Tool) compoundStructure(ctx context.Context, locale tools.Locale, cid int64) (*tools.Result, error) {
	if t.pubchem == nil {
		return nil, research.Off(pubchem.Profile)
	}
	id := strconv.FormatInt(cid, 10)
	ref := "pubchem:" + id
	return t.cache.Result(ctx, locale, ref, func(ctx context.Context) (research.Answer, error) {
		file, err := pubchem.Client{Service: t.pubchem}.Structure(ctx, cid)
		if err != nil {
			return research.Answer{}, err
		}
		var note tools.Text
		if file.Flat {
			note = tools.Text{EN: "PubChem has no 3D conformer of it, so the file is 2D", ZH: "PubChem 没有它的三维构象，文件是二维的"}
		}
		return structureFields{
			Ref: ref, Source: pubchem.Profile.Name, ID: id, Format: "sdf", Bytes: file.Bytes, SourceURL: file.URL, PageURL: pubchem.PageURL(cid),
		}.answer(note, locale), nil
	})
}

func (f structureFields) answer(note tools.Text, locale tools.Locale) research.Answer {
	f.FetchedAt = research.Now()
	text := &research.Lines{Locale: locale}
	text.Say("Structure %s: %s format, %d bytes. The file is not included; fetch it from the source.",
		"结构 %s：%s 格式，%d 字节。结果不含文件，需要请从来源地址获取。", f.Ref, f.Format, f.Bytes)
	if note != (tools.Text{}) {
		text.Say("Note: %s.", "注意：%s。", note)
	}
	text.Say("Page: %s", "页面：%s", f.PageURL)
	provenance(text, f.SourceURL, f.FetchedAt)
	return research.Answer{
		Text: text.String(), Fields: f,
		Summary:    tools.Text{EN: "structure, %s", ZH: "结构 %s"}.Format(f.Format).In(locale),
		References: []tools.Reference{{URLs: []string{f.SourceURL, f.PageURL}, Read: true}},
	}
}
