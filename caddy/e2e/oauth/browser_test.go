package oauth

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/browser"
	"github.com/scirouter/scirouter/caddy/internal/oauthflow"
)

func TestBrowser(t *testing.T) {
	chromium := browser.Start(t)
	e := start(t, "")
	// Like a hosted app, this one sends the browser on to a second origin after its callback.
	home := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><p>Back in the app")
	}))
	t.Cleanup(home.Close)
	callback := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, home.URL+"/done?"+r.URL.RawQuery, http.StatusFound)
	}))
	t.Cleanup(callback.Close)
	register := func(t *testing.T, name string) *oauthflow.App {
		quoted, err := json.Marshal(name)
		check(t, err)
		return oauthflow.RegisterAs(t, http.DefaultClient, e.URL,
			fmt.Sprintf(`{%s,"client_name":%s,"client_uri":"https://notes.example/","redirect_uris":["%s/callback"]}`, public, quoted, callback.URL))
	}
	app := register(t, "Lab Notebook")

	// open signs in on the way to the authorization page.
	open := func(t *testing.T, language string, attempt *oauthflow.Attempt) *browser.Page {
		page := chromium.NewPage(t, language)
		page.Open(attempt.URL(e.URL))
		contains(t, "address", page.URL(), "/console/sign-in")
		page.Fill("[name=name]", "owner")
		page.Fill("[name=password]", e.Password)
		want(t, "status", page.Follow("#sign-in"), http.StatusOK)
		want(t, "address after sign-in", page.URL(), attempt.URL(e.URL))
		return page
	}
	returned := func(t *testing.T, page *browser.Page, attempt *oauthflow.Attempt) *url.URL {
		want(t, "page", page.Text("p"), "Back in the app")
		address, err := url.Parse(page.URL())
		check(t, err)
		want(t, "state", address.Query().Get("state"), attempt.Query.Get("state"))
		return address
	}

	t.Run("approve with an existing key, then revoke", func(t *testing.T) {
		key := e.NewKey(t, "--name", "Laptop", "--cap", "20", "--rate", "1/1h")
		attempt := app.Begin(e.mcp)
		attempt.Query.Set("scope", "tools")
		page := open(t, "en", attempt)
		for _, shown := range []string{"Lab Notebook", "https://notes.example/", strings.TrimPrefix(callback.URL, "http://"), e.mcp, "Stay connected", "Unverified", "this computer"} {
			contains(t, "page", page.Text("main"), shown)
		}
		page.Click(`[value="` + key.ID + `"]`)
		page.Screenshot("authorize-existing-en")
		page.Follow("#approve")
		tokens := app.Token(t, e.URL, attempt.CodeForm(returned(t, page, attempt))).Must(t)
		want(t, "scope", tokens.Scope, "tools offline_access")
		e.mustWork(t, tokens.Access)
		want(t, "the chosen key's one request is spent", e.call(t, key.Key).Status, http.StatusTooManyRequests)

		page.Open(e.URL + "/console/keys")
		browser.Eval[bool](page, `!!(window.confirm = () => true)`)
		page.Follow(`form[action^="/console/apps/"] button`)
		e.mustBeInvalid(t, tokens.Access)
	})

	t.Run("approve with a new capped key, by keyboard", func(t *testing.T) {
		attempt := app.Begin(e.URL + "/catalog/mcp")
		page := open(t, "en", attempt)
		want(t, "new key preselected", page.Count("#new-key:checked"), 1)
		page.Fill("#cap", "")
		page.Click("#cap")
		page.Type("1.5")
		page.Enter()
		access := app.Token(t, e.URL, attempt.CodeForm(returned(t, page, attempt))).Must(t).Access
		contains(t, "first call", e.buy(t, access).Text, paidText)
		want(t, "second call is over the cap", e.buy(t, access).IsError, true)
		contains(t, "keys", e.Command(t, "key", "list"), "Lab Notebook")
	})

	t.Run("deny", func(t *testing.T) {
		keys := e.Command(t, "key", "list")
		attempt := app.Begin(e.URL + "/catalog/mcp")
		page := open(t, "zh-CN", attempt)
		want(t, "button", page.Text("#deny"), "拒绝")
		page.Follow("#deny")
		query := returned(t, page, attempt).Query()
		want(t, "answer", query.Get("error")+query.Get("code"), "access_denied")
		want(t, "keys", e.Command(t, "key", "list"), keys)
	})

	t.Run("a published app, in both languages and on a phone", func(t *testing.T) {
		e.Command(t, "team", "create", "Materials lab")
		e.Command(t, "team", "add-member", "Materials lab", "owner")
		published := oauthflow.App{RedirectURI: "https://notes.example/callback", ID: e.site.publishClient("/notes.json",
			`"client_name":"Lab Notebook","client_uri":"https://notes.example/","redirect_uris":["https://notes.example/callback"]`)}
		for _, language := range []string{"en", "zh-CN"} {
			page := open(t, language, published.Begin(e.URL+"/catalog/mcp"))
			contains(t, "publisher", page.Text(".facts"), strings.TrimPrefix(e.site.url, "https://"))
			want(t, "warnings", page.Count(".warn"), 0)
			page.Screenshot("authorize-" + language)
			page.Resize(360, 740)
			page.PreferScheme("dark")
			want(t, "width on a phone", browser.Eval[int](page, "document.documentElement.scrollWidth"), 360)
			page.Screenshot("authorize-phone-" + language)
		}
	})

	t.Run("markup stays text", func(t *testing.T) {
		const markup = `"><img id=injected src=x><script>document.title='injected'</script>`
		e.NewKey(t, "--name", "key"+markup)
		e.Command(t, "team", "create", "team"+markup)
		e.Command(t, "team", "add-member", "team"+markup, "owner")
		hostile := register(t, markup)
		hostile.Connect(t, e.owner, e.URL, e.mcp, "new")
		attempt := hostile.Begin(e.URL + "/catalog/mcp")
		attempt.Query.Set("state", markup)
		page := open(t, "en", attempt)
		want(t, "client name", page.Text("#client-name"), markup)
		contains(t, "key name", page.Text(".key-choice"), "key"+markup)
		contains(t, "team name", page.Text("#team"), "team"+markup)
		want(t, "elements made on the authorization page", page.Count("#injected, main script"), 0)

		page.Open(e.URL + "/console/keys")
		contains(t, "connected app", page.Text("main"), markup)
		want(t, "elements made on the keys page", page.Count("#injected, main script"), 0)

		hostile.ID = e.site.publish("/<b>x", http.StatusNotFound, "")
		want(t, "status", page.Open(hostile.Begin(e.mcp).URL(e.URL)), http.StatusBadRequest)
		contains(t, "error page", page.Text("main"), "/<b>x")
		page.Screenshot("authorize-error-en")
	})
}
