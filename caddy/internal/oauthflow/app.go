package oauthflow

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"testing"
)

// Callback is the redirect address of an App from Register. Nothing visits it.
const Callback = "http://127.0.0.1/callback"

// App is an OAuth client.
type App struct {
	HTTP        *http.Client `json:"-"`
	RedirectURI string       `json:"-"`
	ID          string       `json:"client_id"`
	// Secret is sent in the form when it is set.
	Secret string `json:"client_secret"`
}

// Register registers a public client that can refresh.
func Register(t testing.TB, client *http.Client, base string) *App {
	t.Helper()
	return RegisterAs(t, client, base, `{"client_name":"Test app","redirect_uris":["`+Callback+`"],
		"grant_types":["authorization_code","refresh_token"],"token_endpoint_auth_method":"none"}`)
}

// RegisterAs registers a client with the given JSON metadata. It will use its first redirect address.
func RegisterAs(t testing.TB, client *http.Client, base, metadata string) *App {
	t.Helper()
	reply := Send(t, client, http.MethodPost, base+"/oauth/register", metadata, "Content-Type", "application/json")
	var registered struct {
		App
		RedirectURIs []string `json:"redirect_uris"`
	}
	if err := json.Unmarshal([]byte(reply.Body), &registered); err != nil || reply.Status != http.StatusCreated {
		t.Fatalf("registering: HTTP %d %s", reply.Status, reply.Body)
	}
	registered.HTTP, registered.RedirectURI = client, registered.RedirectURIs[0]
	return &registered.App
}

// Attempt is one authorization request. Query may be changed before it is sent.
type Attempt struct {
	Query    url.Values
	Verifier string
}

// Begin prepares a request for resource, which may be empty. It names no scope, and so asks for both.
func (a *App) Begin(resource string) *Attempt {
	verifier := rand.Text() + rand.Text()
	digest := sha256.Sum256([]byte(verifier))
	query := url.Values{
		"response_type": {"code"}, "client_id": {a.ID}, "redirect_uri": {a.RedirectURI}, "state": {rand.Text()},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(digest[:])}, "code_challenge_method": {"S256"},
	}
	if resource != "" {
		query.Set("resource", resource)
	}
	return &Attempt{Query: query, Verifier: verifier}
}

// URL is the authorization page for this request on the node at base.
func (at *Attempt) URL(base string) string {
	return base + "/console/oauth/authorize?" + at.Query.Encode()
}

// CodeForm is the token request for the code that came back in callback.
func (at *Attempt) CodeForm(callback *url.URL) url.Values {
	return url.Values{
		"grant_type": {"authorization_code"}, "code": {callback.Query().Get("code")},
		"code_verifier": {at.Verifier}, "redirect_uri": {at.Query.Get("redirect_uri")},
	}
}

// Tokens is the token endpoint's answer, good or bad.
type Tokens struct {
	Reply       `json:"-"`
	Access      string `json:"access_token"`
	Refresh     string `json:"refresh_token"`
	Scope       string `json:"scope"`
	ExpiresIn   int    `json:"expires_in"`
	Error       string `json:"error"`
	Description string `json:"error_description"`
}

// Must ends the test unless tokens were issued.
func (tokens Tokens) Must(t testing.TB) Tokens {
	t.Helper()
	if tokens.Status != http.StatusOK || tokens.Access == "" {
		t.Fatalf("token endpoint: HTTP %d %s", tokens.Status, tokens.Body)
	}
	return tokens
}

// Post sends form to an endpoint, with the app's id and secret unless form has these fields.
func (a *App) Post(t testing.TB, endpoint string, form url.Values, headers ...string) Reply {
	t.Helper()
	whole := url.Values{"client_id": {a.ID}}
	if a.Secret != "" {
		whole.Set("client_secret", a.Secret)
	}
	maps.Copy(whole, form)
	return PostForm(t, a.HTTP, endpoint, whole, headers...)
}

// Token sends form to the token endpoint at base.
func (a *App) Token(t testing.TB, base string, form url.Values, headers ...string) Tokens {
	t.Helper()
	tokens := Tokens{Reply: a.Post(t, base+"/oauth/token", form, headers...)}
	if err := json.Unmarshal([]byte(tokens.Body), &tokens); err != nil {
		t.Fatalf("token endpoint: HTTP %d %s", tokens.Status, tokens.Body)
	}
	return tokens
}

// Refresh trades a refresh token at base.
func (a *App) Refresh(t testing.TB, base, refreshToken string) Tokens {
	t.Helper()
	return a.Token(t, base, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refreshToken}})
}

// Revoke ends the grant of a token at base.
func (a *App) Revoke(t testing.TB, base, token string) {
	t.Helper()
	if reply := a.Post(t, base+"/oauth/revoke", url.Values{"token": {token}}); reply.Status != http.StatusOK {
		t.Fatalf("revoking: HTTP %d %s", reply.Status, reply.Body)
	}
}

// Connect runs a whole flow on one node. Both resource and keyID may be empty.
func (a *App) Connect(t testing.TB, user *User, base, resource, keyID string) Tokens {
	t.Helper()
	attempt := a.Begin(resource)
	return a.Token(t, base, attempt.CodeForm(user.Approve(t, attempt.URL(base), keyID))).Must(t)
}
