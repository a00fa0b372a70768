package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
)

// Fields is the input of an admin action.
type Fields = map[string]any

// TryAction calls an action of the admin API, such as "key/create", which is
// far quicker than its command. out may be nil.
func (g *Gateway) TryAction(name string, in Fields, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	resp, err := http.Post("http://"+g.Admin+"/scirouter/"+name, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: HTTP %d: %s", name, resp.StatusCode, body)
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(body, out)
}

// Action is TryAction for an action that must succeed.
func (g *Gateway) Action(t testing.TB, name string, in Fields, out any) {
	t.Helper()
	if err := g.TryAction(name, in, out); err != nil {
		t.Fatal(err)
	}
}

// KeyWith makes a key from the fields of the action key/create.
func (g *Gateway) KeyWith(t testing.TB, fields Fields) (key Key) {
	t.Helper()
	g.Action(t, "key/create", fields, &key)
	g.Secret(key.Key)
	return key
}

// Customer makes a user with credit, and returns a key of theirs whose rates no load reaches.
func (g *Gateway) Customer(t testing.TB, name, credit string) string {
	t.Helper()
	g.Action(t, "user/create", Fields{"name": name}, nil)
	g.Action(t, "credit", Fields{"user": name, "amount": credit}, nil)
	return g.KeyWith(t, Fields{"user": name, "rate": "100000/1s", "tool_rate": "100000/1s"}).Key
}
