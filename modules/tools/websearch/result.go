package websearch

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
	"github.com/scirouter/scirouter/modules/tools/internal/research"
)

const (
	maxTitle    = 300
	maxSnippet  = 500
	maxURLBytes = 4096
	maxRelated  = 20
)

type fields struct {
	Kind    Kind     `json:"kind"`
	Items   []item   `json:"items"`
	Related []string `json:"related"`
}

type item struct {
	N       int    `json:"n"`
	Title   string `json:"title"`
	URL     string `json:"url"`
	Site    string `json:"site"`
	Date    string `json:"date,omitempty"`
	Snippet string `json:"snippet"`
}

func newFields(q Query, page Page) fields {
	f := fields{Kind: q.Kind, Items: []item{}, Related: []string{}}
	for _, hit := range page.Hits {
		address := source.WebURL(hit.URL)
		parsed, err := url.Parse(address)
		if address == "" || err != nil || len(address) > maxURLBytes || slices.ContainsFunc(f.Items, func(it item) bool { return it.URL == address }) {
			continue
		}
		site := strings.TrimPrefix(strings.ToLower(parsed.Hostname()), "www.")
		f.Items = append(f.Items, item{
			N: len(f.Items) + 1, Title: cmp.Or(source.Clip(source.OneLine(hit.Title), maxTitle), site), URL: address, Site: site,
			Date: isoDate(hit.Date), Snippet: source.Clip(source.OneLine(hit.Snippet), maxSnippet),
		})
		if len(f.Items) == q.Count {
			break
		}
	}
	for _, related := range page.Related {
		if related = source.Clip(source.OneLine(related), maxTitle); related != "" && len(f.Related) < maxRelated {
			f.Related = append(f.Related, related)
		}
	}
	return f
}

var dateLayouts = []string{time.RFC1123, time.RFC1123Z, "Jan 2, 2006", "January 2, 2006", "2 Jan 2006", "2006年1月2日", "2006/1/2"}

// isoDate returns the day as the service wrote it, whatever the zone; or a year alone; or nothing.
func isoDate(date string) string {
	date = source.OneLine(date)
	if day, err := time.Parse(time.DateOnly, date[:min(len(date), len(time.DateOnly))]); err == nil {
		return day.Format(time.DateOnly)
	}
	if _, err := time.Parse("2006", date); err == nil {
		return date
	}
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, date); err == nil {
			return day.Format(time.DateOnly)
		}
	}
	return ""
}

func (f fields) answer(from Service, failures []tools.Text, locale tools.Locale) research.Answer {
	text := &research.Lines{Locale: locale}
	references := make([]tools.Reference, len(f.Items))
	for i, it := range f.Items {
		if it.Date == "" {
			text.Add("%d. %s — %s", it.N, it.Title, it.Site)
		} else {
			text.Say("%d. %s — %s (%s)", "%d. %s — %s（%s）", it.N, it.Title, it.Site, it.Date)
		}
		text.Detail(it.URL)
		text.Detail(it.Snippet)
		references[i].URLs = []string{it.URL}
	}
	if len(f.Items) == 0 {
		text.Say("Nothing was found.", "没有找到结果。")
	}
	if len(f.Related) > 0 {
		text.Say("Related searches: %s", "相关搜索：%s", strings.Join(f.Related, "; "))
	}
	if from.Encyclopedia {
		text.Say("Searched: %s only, which is an encyclopedia and not the web. A date is that of the last edit.",
			"只搜了 %s：它是百科全书，不是全网搜索。日期是最后编辑的日期。", from.Title)
	} else {
		text.Say("Searched: %s (%s).", "搜索来源：%s（%s）。", from.Title, f.Kind)
	}
	if len(failures) > 0 {
		text.Say("Tried first: %s", "先试过：%s", research.Join(failures))
	}
	return research.Answer{
		Text: text.String(), Fields: f, References: references,
		Summary: tools.Text{EN: "%s, %d results", ZH: "%s %d 条"}.Format(f.Kind, len(f.Items)).In(locale),
	}
}
