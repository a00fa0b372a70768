// Package browser drives headless Chromium for end-to-end tests. Selectors are
// CSS, and a step that fails ends the test with the page's address and text.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/scirouter/scirouter/fixtures/testenv"
)

const stepTimeout = 90 * time.Second

// Browser is one Chromium process.
type Browser struct {
	ctx context.Context
}

// Start runs Chromium until the test ends. It can reach only localhost and
// 127.0.0.1, which count as two different sites.
func Start(t testing.TB) *Browser {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testenv.Chromium(t)),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		// Chromium refuses to start as root with its sandbox on.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(stepTimeout),
	)
	allocator, stopProcess := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopProcess)
	ctx, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	return &Browser{ctx: ctx}
}

// Page is a tab with cookies of its own. It answers yes when a page asks to confirm.
type Page struct {
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	problems []string
}

// NewPage opens a 1280 by 800 tab that asks for the given language, such as "en" or "zh-CN".
func (b *Browser) NewPage(t testing.TB, language string) *Page {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)
	if _, err := chromedp.Call(ctx, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{
		UserAgent: "Mozilla/5.0 HeadlessChrome", AcceptLanguage: language,
	}); err != nil {
		t.Fatalf("opening a tab: %v", err)
	}
	p := &Page{t: t, ctx: ctx}
	if err := chromedp.Listen(ctx, p.observe); err != nil {
		t.Fatal(err)
	}
	p.Resize(1280, 800)
	return p
}

func (p *Page) observe(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch event := event.(type) {
	case *page.EventJavascriptDialogOpening:
		if event.Type != "confirm" {
			p.problems = append(p.problems, "dialog: "+event.Message)
		}
		// A listener must not wait for the browser.
		go func() {
			_, _ = chromedp.Call(p.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}()
	case *runtime.EventExceptionThrown:
		p.problems = append(p.problems, "exception: "+event.ExceptionDetails.Text)
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			p.problems = append(p.problems, event.Entry.Text)
		}
	}
}

// Problems returns the tab's script errors, alerts and breaches of a security policy so far.
func (p *Page) Problems() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.problems)
}

// Open goes to an address and returns the status of the page where it ends up.
func (p *Page) Open(url string) int {
	p.t.Helper()
	return p.navigate("opening "+url, chromedp.Navigate(url))
}

// Follow clicks a link or a form's button, waits for the next page and returns its status.
func (p *Page) Follow(selector string) int {
	p.t.Helper()
	return p.navigate("following "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// Reload loads the page again and returns its status.
func (p *Page) Reload() int {
	p.t.Helper()
	return p.navigate("reloading", chromedp.Reload())
}

// Enter presses the Enter key, waits for the next page and returns its status.
func (p *Page) Enter() int {
	p.t.Helper()
	return p.navigate("pressing Enter", chromedp.KeyEvent("\r"))
}

// Click clicks an element that does not leave the page.
func (p *Page) Click(selector string) {
	p.t.Helper()
	run(p, "clicking "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// Type sends keys to the element that has the focus. "\t" is the Tab key.
func (p *Page) Type(keys string) {
	p.t.Helper()
	run(p, "typing", chromedp.KeyEvent(keys))
}

// Fill sets the value of an input, a text area or a select.
func (p *Page) Fill(selector, value string) {
	p.t.Helper()
	Eval[bool](p, fmt.Sprintf(`{
		const field = document.querySelector(%s);
		field.value = %s;
		field.dispatchEvent(new Event("change", {bubbles: true}));
	}`, quote(selector), quote(value)))
}

// Text returns the visible text of the first element that matches.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	return Eval[string](p, "document.querySelector("+quote(selector)+").innerText")
}

// Count returns how many elements match.
func (p *Page) Count(selector string) int {
	p.t.Helper()
	return Eval[int](p, "document.querySelectorAll("+quote(selector)+").length")
}

// URL returns the address of the page.
func (p *Page) URL() string {
	p.t.Helper()
	return run(p, "reading the address", chromedp.Location())
}

// Resize sets the size of the viewport.
func (p *Page) Resize(width, height int64) {
	p.t.Helper()
	run(p, "resizing", chromedp.EmulateViewport(width, height))
}

// PreferScheme sets the preferred colour scheme, "light" or "dark".
func (p *Page) PreferScheme(scheme string) {
	p.t.Helper()
	if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}); err != nil {
		p.t.Fatalf("setting the colour scheme: %v", err)
	}
}

// Screenshot saves the whole page as name.png in the directory that
// SCIROUTER_SCREENSHOTS names. Without that variable it does nothing.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	dir := os.Getenv("SCIROUTER_SCREENSHOTS")
	if dir == "" {
		return
	}
	image := run(p, "taking a screenshot", chromedp.FullScreenshot(100))
	if err := os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// Eval returns the value of a JavaScript expression, awaited if it is a promise.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	return run(p, "evaluating "+expression, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

func run[T any](p *Page, what string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, stepTimeout)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		p.fail(what, err)
	}
	return value
}

func (p *Page) navigate(what string, action chromedp.Action[chromedp.Void]) int {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, stepTimeout)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, action)
	if err != nil || response == nil {
		p.fail(what, err)
		return 0
	}
	return int(response.Status)
}

func (p *Page) fail(what string, err error) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, 10*time.Second)
	defer cancel()
	shown, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
	p.t.Fatalf("%s: %v\nthe page is %s", what, err, shown)
}

func quote(s string) string {
	literal, _ := json.Marshal(s) // a string always encodes
	return string(literal)
}
