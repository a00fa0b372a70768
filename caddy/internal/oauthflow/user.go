// Package oauthflow plays both parties of an OAuth flow over plain HTTP: the
// user who signs in and approves, and the app that ends up with tokens.
//
// Every step takes the address of the node to ask, so a flow can move between nodes.
package oauthflow

import (
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// Reply is a response that has been read.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes one request with a body, and headers given as name, value, name, value.
func Send(t testing.TB, client *http.Client, method, address, body string, headers ...string) Reply {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(data)}
}

// PostForm is Send for a form.
func PostForm(t testing.TB, client *http.Client, address string, form url.Values, headers ...string) Reply {
	t.Helper()
	return Send(t, client, http.MethodPost, address, form.Encode(), append([]string{"Content-Type", "application/x-www-form-urlencoded"}, headers...)...)
}

// User is a browser. It keeps cookies and follows no redirect.
type User struct {
	HTTP *http.Client
}

// NewUser returns a browser that has not signed in, with the transport of client.
func NewUser(t testing.TB, client *http.Client) *User {
	t.Helper()
	jar, err := cookiejar.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	return &User{HTTP: &http.Client{
		Transport: client.Transport, Timeout: client.Timeout, Jar: jar,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// SignIn signs a new browser in to the console at base.
func SignIn(t testing.TB, client *http.Client, base, name, password string) *User {
	t.Helper()
	u := NewUser(t, client)
	reply := u.Submit(t, base+"/console/sign-in", url.Values{"name": {name}, "password": {password}})
	if reply.Status != http.StatusSeeOther {
		t.Fatalf("signing in as %s: HTTP %d\n%s", name, reply.Status, reply.Body)
	}
	return u
}

// Open loads a page.
func (u *User) Open(t testing.TB, address string, headers ...string) Reply {
	t.Helper()
	return Send(t, u.HTTP, http.MethodGet, address, "", headers...)
}

// Submit loads a page, and posts its form back to the same address, as
// the page filled it in except for changes.
func (u *User) Submit(t testing.TB, address string, changes url.Values) Reply {
	t.Helper()
	page := u.Open(t, address)
	if page.Status != http.StatusOK {
		t.Fatalf("GET %s: HTTP %d, Location %q\n%s", address, page.Status, page.Header.Get("Location"), page.Body)
	}
	form := Fields(page.Body)
	maps.Copy(form, changes)
	return PostForm(t, u.HTTP, address, form)
}

// Approve approves the request at address with the key that has the id keyID,
// or with the page's own choice if that is empty. It returns where the browser is sent.
func (u *User) Approve(t testing.TB, address, keyID string) *url.URL {
	t.Helper()
	changes := url.Values{"decision": {"approve"}}
	if keyID != "" {
		changes.Set("key", keyID)
	}
	return u.Submit(t, address, changes).Location(t)
}

// Location returns the target of a reply that must be a 303.
func (r Reply) Location(t testing.TB) *url.URL {
	t.Helper()
	location, err := url.Parse(r.Header.Get("Location"))
	if err != nil || r.Status != http.StatusSeeOther {
		t.Fatalf("got HTTP %d to %q, want a 303\n%s", r.Status, r.Header.Get("Location"), r.Body)
	}
	return location
}

var (
	inputTag  = regexp.MustCompile(`<input\b([^>]*)>`)
	attribute = regexp.MustCompile(`([a-z-]+)(?:="([^"]*)")?`)
)

// Fields returns what a browser would send for the input elements of one of the console's pages.
func Fields(page string) url.Values {
	form := url.Values{}
	for _, tag := range inputTag.FindAllStringSubmatch(page, -1) {
		attributes := map[string]string{}
		for _, match := range attribute.FindAllStringSubmatch(tag[1], -1) {
			attributes[match[1]] = html.UnescapeString(match[2])
		}
		_, checked := attributes["checked"]
		if kind := attributes["type"]; checked || (kind != "radio" && kind != "checkbox") {
			form.Set(attributes["name"], attributes["value"])
		}
	}
	return form
}
