package oauth

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/scirouter/scirouter/caddy/internal/oauthflow"
)

const (
	claudeDocument  = "https://claude.ai/oauth/mcp-oauth-client-metadata"
	claudeCallback  = "https://claude.ai/api/mcp/auth_callback"
	chatGPTCallback = "https://chatgpt.com/connector_platform_oauth_redirect"
	cursorCallback  = "cursor://anysphere.cursor-mcp/oauth/callback"
	cursorCallbacks = `"redirect_uris":["` + cursorCallback + `","https://www.cursor.com/agents/mcp/oauth/callback","http://localhost:8787/callback"],"application_type":"web"`
	bothGrants      = `"grant_types":["authorization_code","refresh_token"]`
	public          = bothGrants + `,"token_endpoint_auth_method":"none"`
)

// vendor is how an app that cannot run here is reported to behave. Its document
// is served by the test's own site or pinned, and its callback is never visited.
type vendor struct {
	// Exactly one of clientID and registration is set.
	clientID, registration string
	redirect, scope        string
	// noResource leaves the resource parameter out, as some versions do.
	noResource bool
	signs      bool
}

func TestVendorsClients(t *testing.T) {
	// Saved as Notepad would. The extra grant is one that we do not support.
	pinned := writeFile(t, "claude.json", "\ufeff"+`{"client_id":"`+claudeDocument+`","client_name":"Claude","client_uri":"https://claude.ai",`+"\r\n"+
		`"redirect_uris":["`+claudeCallback+`"],"token_endpoint_auth_method":"none","response_types":["code"],
		"grant_types":["authorization_code","refresh_token","urn:ietf:params:oauth:grant-type:jwt-bearer"]}`)
	e := start(t, "client_document "+pinned)

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	keys := e.site.publish("/jwks.json", http.StatusOK, `{"keys":[{"kty":"RSA","kid":"k1","use":"sig","alg":"RS256","e":"AQAB","n":"`+
		base64.RawURLEncoding.EncodeToString(key.N.Bytes())+`"}]}`)
	chatGPT := `"client_name":"ChatGPT",` + bothGrants + `,"token_endpoint_auth_method":"private_key_jwt","jwks_uri":"` + keys + `"`
	chatGPTNew := e.site.publishClient("/oauth/client.json", chatGPT+`,"redirect_uris":["`+chatGPTCallback+`"],
		"token_endpoint_auth_methods_supported":["none","private_key_jwt"]`)
	chatGPTOld := e.site.publishClient("/oauth/abc/client.json", chatGPT+`,"redirect_uris":["https://chatgpt.com/connector/oauth/abc"]`)
	claudeCode := `"client_name":"Claude Code",` + public + `,"redirect_uris":["http://localhost/callback","http://127.0.0.1/callback"]`
	codex := `"client_name":"Codex",` + public + `,"redirect_uris":["http://127.0.0.1/callback/abc"]`
	vsCode := e.site.publishClient("/oauth/client-metadata.json", `"client_name":"Visual Studio Code","token_endpoint_auth_method":"none",
		"grant_types":["authorization_code","refresh_token","urn:ietf:params:oauth:grant-type:device_code"],
		"redirect_uris":["http://127.0.0.1:33418/","https://vscode.dev/redirect"],"application_type":"native"`)

	for name, v := range map[string]vendor{
		"claude.ai by pinned document with an extra grant": {clientID: claudeDocument, redirect: claudeCallback, scope: "tools offline_access"},
		"claude.ai registers with client_secret_post": {redirect: claudeCallback, scope: "tools", registration: `"client_name":"claudeai",` +
			bothGrants + `,"redirect_uris":["` + claudeCallback + `"],"token_endpoint_auth_method":"client_secret_post","scope":"claudeai"`},
		"Claude Code by document on any port": {clientID: e.site.publishClient("/oauth/claude-code", claudeCode), redirect: "http://localhost:53124/callback"},
		"Claude Code registers":               {registration: claudeCode, redirect: "http://127.0.0.1:53125/callback", scope: "tools"},
		"ChatGPT with an assertion":           {clientID: chatGPTNew, redirect: chatGPTCallback, scope: "tools", signs: true},
		"ChatGPT without an assertion":        {clientID: chatGPTNew, redirect: chatGPTCallback, scope: "tools"},
		"ChatGPT by an older document":        {clientID: chatGPTOld, redirect: "https://chatgpt.com/connector/oauth/abc", signs: true},
		"ChatGPT registers":                   {registration: public + `,"redirect_uris":["` + chatGPTCallback + `"]`, redirect: chatGPTCallback},
		"Codex by document":                   {clientID: e.site.publishClient("/oauth/codex/abc/client.json", codex), redirect: "http://127.0.0.1:1455/callback/abc"},
		"Codex registers, with no resource":   {registration: codex, redirect: "http://127.0.0.1:1456/callback/abc", noResource: true},
		"Cursor by its private scheme":        {registration: public + "," + cursorCallbacks, redirect: cursorCallback, scope: "tools"},
		"Cursor by its hosted callback":       {registration: public + "," + cursorCallbacks, redirect: "https://www.cursor.com/agents/mcp/oauth/callback"},
		"Cursor as a web app on any port":     {registration: public + "," + cursorCallbacks, redirect: "http://localhost:8788/callback"},
		"VS Code on loopback, extra grant":    {clientID: vsCode, redirect: "http://127.0.0.1:33418/"},
		"VS Code by its hosted callback":      {clientID: vsCode, redirect: "https://vscode.dev/redirect"},
	} {
		t.Run(name, func(t *testing.T) { e.replay(t, v, key) })
	}

	t.Run("a bad assertion does not fall back to none", func(t *testing.T) {
		app := &oauthflow.App{HTTP: http.DefaultClient, ID: chatGPTNew, RedirectURI: chatGPTCallback}
		form := e.codeForm(t, app)
		maps.Copy(form, assertion(t, key, app.ID, "https://other.example/oauth/token"))
		refused(t, app.Token(t, e.URL, form), "invalid_client")
	})
	t.Run("a confidential document needs its assertion", func(t *testing.T) {
		app := &oauthflow.App{HTTP: http.DefaultClient, ID: chatGPTOld, RedirectURI: "https://chatgpt.com/connector/oauth/abc"}
		refused(t, app.Token(t, e.URL, e.codeForm(t, app)), "invalid_client")
	})
}

// replay follows the discovery documents from a bare 401, as an app does, to a call after a refresh.
func (e *env) replay(t *testing.T, v vendor, key *rsa.PrivateKey) {
	_, rest, _ := strings.Cut(e.call(t, "").Header.Get("WWW-Authenticate"), `resource_metadata="`)
	metadataURL, _, _ := strings.Cut(rest, `"`)
	resource := getJSON[resourceMetadata](t, metadataURL)
	server := getJSON[serverMetadata](t, resource.Servers[0]+"/.well-known/oauth-authorization-server")

	app := &oauthflow.App{HTTP: http.DefaultClient, ID: v.clientID}
	if v.registration != "" {
		reply := oauthflow.Send(t, app.HTTP, http.MethodPost, server.Register, "{"+v.registration+"}", "Content-Type", "application/json")
		want(t, "registration", reply.Status, http.StatusCreated)
		check(t, json.Unmarshal([]byte(reply.Body), app))
		want(t, "got a secret", app.Secret != "", strings.Contains(v.registration, "client_secret"))
	}
	app.RedirectURI = v.redirect
	if v.noResource {
		resource.Resource = ""
	}
	attempt := app.Begin(resource.Resource)
	attempt.Query.Set("scope", v.scope)
	callback := e.owner.Approve(t, server.Authorize+"?"+attempt.Query.Encode(), "")
	want(t, "callback", strings.Split(callback.String(), "?")[0], v.redirect)
	want(t, "state", callback.Query().Get("state"), attempt.Query.Get("state"))
	want(t, "iss", callback.Query().Get("iss"), server.Issuer)

	exchange := func(form url.Values) oauthflow.Tokens {
		form.Set("resource", resource.Resource)
		if v.signs {
			maps.Copy(form, assertion(t, key, app.ID, server.Token))
		}
		tokens := app.Token(t, strings.TrimSuffix(server.Token, "/oauth/token"), form).Must(t)
		e.mustWork(t, tokens.Access)
		return tokens
	}
	tokens := exchange(attempt.CodeForm(callback))
	exchange(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {tokens.Refresh}})
}

func assertion(t *testing.T, key *rsa.PrivateKey, clientID, audience string) url.Values {
	t.Helper()
	unsigned := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": clientID, "sub": clientID, "aud": audience, "jti": rand.Text(), "exp": time.Now().Add(5 * time.Minute).Unix(),
	})
	unsigned.Header["kid"] = "k1"
	signed, err := unsigned.SignedString(key)
	check(t, err)
	return url.Values{"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"}, "client_assertion": {signed}}
}
