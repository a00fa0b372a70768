package billing

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

const (
	chatPath    = "/v1/chat/completions"
	hostedTools = `"tools":[{"type":"mcp","server_label":"scirouter","require_approval":"never"}]`
)

var searchTurn = model.Turn{Calls: []model.Call{{Name: "web_search", Arguments: `{"query":"lysozyme"}`}}}

// ask returns a chat request with further members, of which empty ones are left out.
func ask(model, prompt string, members ...string) string {
	members = append(members, fmt.Sprintf(`"model":%q,"messages":[{"role":"user","content":%q}]`, model, prompt))
	return "{" + strings.Join(slices.DeleteFunc(members, func(m string) bool { return m == "" }), ",") + "}"
}

func streamed(yes bool) string {
	if yes {
		return `"stream":true,"stream_options":{"include_usage":true}`
	}
	return ""
}

// together runs n calls that all start at one moment.
func together(n int, call func(i int)) {
	var calls sync.WaitGroup
	begin := make(chan struct{})
	for i := range n {
		calls.Go(func() {
			<-begin
			call(i)
		})
	}
	close(begin)
	calls.Wait()
}

// account is a user with one of its keys.
type account struct {
	site      *site
	name, key string
}

// send takes the header as names and values in turn.
func (a account) send(ctx context.Context, path, body string, header ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.site.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.key)
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return http.DefaultClient.Do(request)
}

func (a account) try(ctx context.Context, path, body string, header ...string) (reply, error) {
	response, err := a.send(ctx, path, body, header...)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(data)}, err
}

func (a account) post(t *testing.T, path, body string, header ...string) reply {
	t.Helper()
	r, err := a.try(t.Context(), path, body, header...)
	if err != nil {
		t.Error(err)
	}
	return r
}

func (a account) chat(t *testing.T, body string, header ...string) reply {
	t.Helper()
	return a.post(t, chatPath, body, header...)
}

type usage struct {
	Requests int64 `json:"requests"`
	Input    int64 `json:"input_tokens"`
	Output   int64 `json:"output_tokens"`
	Cost     int64 `json:"cost_quota"`
	Balance  int64 `json:"balance_quota"`
	Held     int64 `json:"held_quota"`
}

func (a account) usage(t *testing.T) (u usage) {
	t.Helper()
	a.site.admin(t, "usage", map[string]any{"user": a.name}, &u)
	return u
}

// settled waits until that many requests are in the log and nothing is held.
func (a account) settled(t *testing.T, requests int64) (u usage) {
	t.Helper()
	testenv.Eventually(t, "the calls are settled", func() bool {
		u = a.usage(t)
		return u.Requests == requests && u.Held == 0
	})
	return u
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) String() string { return fmt.Sprintf("%d %v %.2000s", r.status, r.header, r.body) }

func (r reply) code() string { return gjson.Get(r.body, "error.code").Str }

// receipt is our member of a reply, or of a stream's last event that states a cost.
func (r reply) receipt() gjson.Result {
	for _, line := range slices.Backward(strings.Split(r.body, "\ndata: ")) {
		if receipt := gjson.Get(strings.TrimPrefix(line, "data: "), "scirouter"); receipt.Get("cost_quota").Exists() {
			return receipt
		}
	}
	return gjson.Result{}
}

// cost is -1 if the reply states none.
func (r reply) cost() int64 {
	if receipt := r.receipt(); receipt.Exists() {
		return receipt.Get("cost_quota").Int()
	}
	return -1
}

func (r reply) want(t *testing.T, status int, cost int64) {
	t.Helper()
	if r.status != status || r.cost() != cost {
		t.Errorf("want status %d and cost %d, got %v", status, cost, r)
	}
}
