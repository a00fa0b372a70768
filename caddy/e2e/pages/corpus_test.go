package pages_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

// truth is what a folder's truth.json expects of one document.
type truth struct {
	ArticleBody, ContentType, Expect string
	MustContain, MustNotContain      []string
}

func corpusFile(t *testing.T, folder, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(testenv.Corpus(t, folder, name))
	if err == nil && strings.HasSuffix(name, ".gz") {
		var unpacked io.Reader
		if unpacked, err = gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, err = io.ReadAll(unpacked)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func truths(t *testing.T, folder string) (byName map[string]truth) {
	t.Helper()
	if err := json.Unmarshal(corpusFile(t, folder, "truth.json"), &byName); err != nil || len(byName) == 0 {
		t.Fatalf("%s: %d documents, %v", folder, len(byName), err)
	}
	return byName
}

func TestCorpus(t *testing.T) {
	testenv.Corpus(t, "pages")
	r := start(t, gateway.Options{Binary: gateway.PlainBinary(t)}, "")
	t.Run("articles", r.scoreArticles)
	t.Run("Chinese and non-UTF-8 pages", r.scoreChinesePages)
	t.Run("PDF", r.scorePDFs)
}

var (
	image      = regexp.MustCompile(`!\[[^\]]*\]\([^)]*\)`)
	link       = regexp.MustCompile(`\[([^\]]*)\]\([^)]*\)`)
	token      = regexp.MustCompile(`[\p{L}\p{N}_]+`)
	spaceByCJK = regexp.MustCompile(` ?([\p{Han}\x{3000}-\x{303F}\x{FF00}-\x{FFEF}]) ?`)
)

func withoutTargets(markdown string) string {
	return link.ReplaceAllString(image.ReplaceAllString(markdown, ""), "$1")
}

func shingles(text string) (counts map[string]int, total float64) {
	const length = 4
	words, counts := token.FindAllString(text, -1), map[string]int{}
	for i := 0; i < len(words) && (i == 0 || i+length <= len(words)); i++ {
		counts[strings.Join(words[i:min(i+length, len(words))], " ")]++
		total++
	}
	return counts, total
}

// scoreArticles uses the metric of scrapinghub/article-extraction-benchmark.
func (r *reader) scoreArticles(t *testing.T) {
	articles := truths(t, "pages")
	var precision, recall float64
	dated := 0
	for name, want := range articles {
		r.site.Serve("/"+name, "text/html; charset=utf-8", corpusFile(t, "pages", name+".html.gz"))
		got := r.readAll(t, "/"+name)
		found, foundTotal := shingles(withoutTargets(got.Text))
		wanted, wantedTotal := shingles(want.ArticleBody)
		var overlap float64
		for shingle, count := range found {
			overlap += float64(min(count, wanted[shingle]))
		}
		precision += overlap / max(foundTotal, 1) / float64(len(articles))
		recall += overlap / wantedTotal / float64(len(articles))
		if got.Date != "" {
			dated++
		}
	}
	f1 := 2 * precision * recall / (precision + recall)
	t.Logf("%d pages: F1 %.3f, precision %.3f, recall %.3f; %d have a date", len(articles), f1, precision, recall, dated)
	if !(f1 >= 0.95) { // also when it is not a number
		t.Fail()
	}
}

// mistakes lists the snippets that are missing from text, or present against the truth.
func (want truth) mistakes(text string, normalise func(string) string) (wrong []string) {
	text = normalise(text)
	for _, snippet := range want.MustContain {
		if !strings.Contains(text, normalise(snippet)) {
			wrong = append(wrong, "lacks "+snippet)
		}
	}
	for _, snippet := range want.MustNotContain {
		if strings.Contains(text, normalise(snippet)) {
			wrong = append(wrong, "has "+snippet)
		}
	}
	return wrong
}

func (r *reader) scoreChinesePages(t *testing.T) {
	pages, passed := truths(t, "pages-zh"), 0
	for name, want := range pages {
		r.site.Serve("/"+name, want.ContentType, corpusFile(t, "pages-zh", name+".html.gz"))
		text := withoutTargets(r.readAll(t, "/"+name).Text)
		if wrong := want.mistakes(text, func(s string) string { return strings.Join(strings.Fields(s), "") }); wrong != nil {
			t.Logf("%s %v", name, wrong)
		} else {
			passed++
		}
	}
	if t.Logf("%d of %d pass", passed, len(pages)); passed*10 < len(pages)*9 {
		t.Fail()
	}
}

func (r *reader) scorePDFs(t *testing.T) {
	r.awaitPDFEngine(t)
	for name, want := range truths(t, "pdf") {
		r.site.Serve("/"+name, "application/octet-stream", corpusFile(t, "pdf", name+".pdf"))
		switch want.Expect {
		case "password-error":
			expectError(t, name, r.fetch(t, r.siteURL+"/"+name), "locked with a password")
		case "no-text":
			expectError(t, name, r.fetch(t, r.siteURL+"/"+name), "the PDF has no text")
		default:
			normalise := func(s string) string { return spaceByCJK.ReplaceAllString(strings.Join(strings.Fields(s), " "), "$1") }
			if wrong := want.mistakes(r.readAll(t, "/"+name).Text, normalise); wrong != nil {
				t.Errorf("%s %v", name, wrong)
			}
		}
	}
}
