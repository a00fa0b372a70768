package pages_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/andybalholm/brotli"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/site"
)

const sentence = "The cells were washed, counted and grown overnight. "

// badPage is a costly or broken reply, with the error that it must give or the
// text that must come out of it.
type badPage struct {
	serve      http.HandlerFunc
	cause, has string
}

func fixed(body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		_, _ = io.WriteString(w, body)
	}
}

// packed compresses a number of megabytes of one repeated piece.
func packed[W io.WriteCloser](newPacker func(io.Writer) W, piece string, megabytes int) string {
	var out bytes.Buffer
	packer, megabyte := newPacker(&out), bytes.Repeat([]byte(piece), 1<<20/len(piece))
	for range megabytes {
		_, _ = packer.Write(megabyte)
	}
	_ = packer.Close()
	return out.String()
}

func endless(w http.ResponseWriter, _ *http.Request) {
	chunk := []byte(strings.Repeat("<p>"+sentence, 1000))
	for err := error(nil); err == nil; {
		_, err = w.Write(chunk)
	}
}

// pdfWith is a one-page file with further trailer entries, and a deflated page.
func pdfWith(trailer, deflated string) string {
	return fmt.Sprintf("%%PDF-1.4\n1 0 obj\n<< /Type /Catalog /Pages 2 0 R >>\nendobj\n2 0 obj\n<< /Type /Pages /Count 1 /Kids [3 0 R] >>\nendobj\n"+
		"3 0 obj\n<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R >>\nendobj\n"+
		"4 0 obj\n<< /Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream\nendobj\ntrailer\n<< /Root 1 0 R %s >>\n%%%%EOF\n",
		len(deflated), deflated, trailer)
}

func badPages(refused string) map[string]badPage {
	var unclosed strings.Builder
	for i := range 400 {
		fmt.Fprintf(&unclosed, "<b id=%d>", i)
	}
	hash := "<" + strings.Repeat("ab", 32) + ">"
	locked := "/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O " + hash + " /U " + hash + " >>"
	quickBrotli := func(w io.Writer) *brotli.Writer {
		return brotli.NewWriterOptions(w, brotli.WriterOptions{Quality: 2, LGWin: 24})
	}
	return map[string]badPage{
		"redirect":    {serve: http.RedirectHandler(refused, http.StatusFound).ServeHTTP, cause: "address not allowed"},
		"gzip-bomb":   {serve: fixed(strings.Repeat(packed(gzip.NewWriter, "a", 16), 128), "Content-Encoding", "gzip"), cause: "over the size limit"},
		"brotli-bomb": {serve: fixed(packed(quickBrotli, "a", 64), "Content-Encoding", "br"), cause: "over the size limit"},
		"endless":     {serve: endless, cause: "over the size limit"},
		"broken-pdf":  {serve: fixed(string(site.PDF("Cut", sentence)[:80])), cause: "the PDF is damaged"},
		"locked-pdf":  {serve: fixed(pdfWith(locked, "")), cause: "locked with a password"},
		"pdf-bomb":    {serve: fixed(pdfWith("", packed(zlib.NewWriter, " ", 200))), cause: "too complex"},

		"500-deep":     {serve: fixed(strings.Repeat("<div>", 500) + strings.Repeat("<p>"+sentence, 50_000)), has: "washed"},
		"5000-deep":    {serve: fixed(strings.Repeat("<blockquote>"+sentence, 5000)), has: "washed"},
		"huge-spans":   {serve: fixed("<table>" + strings.Repeat("<tr><th colspan=100000 rowspan=100000>wide<td>cell", 2000)), has: "| cell |"},
		"reopened":     {serve: fixed("<p>" + unclosed.String() + strings.Repeat("<p>word", 100_000)), has: "word"},
		"tiny-nodes":   {serve: fixed(strings.Repeat("<p>a", 2_500_000)), has: "a\na"},
		"long-table":   {serve: fixed("<table>" + strings.Repeat("<tr><td>gene<td>12.5<td>0.01<td>up", 40_000)), has: "| gene | 12.5 |"},
		"long-article": {serve: fixed(strings.Repeat("<p>"+strings.Repeat(sentence, 3), 55_000)), has: "washed"},
	}
}

func (p badPage) check(t *testing.T, r *reader, path string, mayBeBusy bool) {
	t.Helper()
	reply := r.fetch(t, r.siteURL+path)
	switch {
	case mayBeBusy && reply.IsError && (strings.Contains(reply.Text, "try again") || strings.Contains(reply.Text, "timed out")):
	case p.cause != "":
		expectError(t, path, reply, p.cause)
	case reply.IsError || !strings.Contains(reply.Text, p.has):
		t.Errorf("%s: want %q in %.300s", path, p.has, reply.Body)
	}
}

func TestBadInputInBoundedMemory(t *testing.T) {
	r := start(t, gateway.Options{Binary: gateway.PlainBinary(t)}, "site_concurrency 1000")
	r.readAll(t, "/article")
	engineCache := filepath.Join(r.Dir, ".cache", "scirouter")
	t.Logf("%d MB before the first PDF", r.Memory(t))
	if _, err := os.Stat(engineCache); err == nil {
		t.Error("the PDF engine started before the first PDF")
	}
	r.awaitPDFEngine(t)
	if _, err := os.Stat(engineCache); err != nil {
		t.Errorf("the compiled PDF engine was not kept: %v", err)
	}
	pages := badPages(r.elsewhere())
	for name, p := range pages {
		r.site.Handle("/bad/"+name, p.serve)
		began := time.Now()
		p.check(t, r, "/bad/"+name, false)
		t.Logf("%-13s %5d ms, peak so far %d MB", name, time.Since(began).Milliseconds(), r.PeakMemory(t))
	}

	// Then all at once, with bad JSON among them, while an ordinary reader goes on.
	const copies = 3
	oversized := `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"` + strings.Repeat("a", 1<<20) + `"}}`
	var storm sync.WaitGroup
	for n := range copies {
		for name, p := range pages {
			storm.Go(func() { p.check(t, r, fmt.Sprintf("/bad/%s?copy=%d", name, n), true) })
		}
		for body, status := range map[string]int{`{"jsonrpc":`: 400, strings.Repeat("[", 500) + strings.Repeat("]", 500): 400, oversized: 413} {
			storm.Go(func() {
				if reply := r.mcp.Post(t, []byte(body)); reply.Status != status {
					t.Errorf("%.20s: HTTP %d: %s", body, reply.Status, reply.Body)
				}
			})
		}
	}
	over := make(chan struct{})
	go func() { storm.Wait(); close(over) }()
	r.site.Serve("/ordinary", "text/html", []byte(strings.Repeat("<p>"+site.ArticleSentence, 2000)))
	var slowest time.Duration
	for n, raging := 0, true; raging; n++ {
		began := time.Now()
		if reply := r.fetch(t, fmt.Sprint(r.siteURL, "/ordinary?n=", n)); !strings.Contains(reply.Text, site.ArticleSentence) {
			t.Errorf("an ordinary page: %.300s", reply.Body)
		}
		slowest = max(slowest, time.Since(began))
		select {
		case <-over:
			raging = false
		case <-time.After(500 * time.Millisecond):
		}
	}
	peak := r.PeakMemory(t)
	if t.Logf("%d bad pages at once: peak %d MB; the slowest ordinary page took %v", copies*len(pages), peak, slowest); peak >= 1000 {
		t.Fail()
	}
}

func TestPageThatTricklesForEver(t *testing.T) {
	r := start(t, gateway.Options{}, "timeout 1s")
	r.site.Handle("/trickle", func(w http.ResponseWriter, req *http.Request) {
		for req.Context().Err() == nil {
			_, _ = io.WriteString(w, "<p>"+sentence)
			_ = http.NewResponseController(w).Flush()
			time.Sleep(10 * time.Millisecond)
		}
	})
	expectError(t, "a trickle", r.fetch(t, r.siteURL+"/trickle"), "timed out")
}
