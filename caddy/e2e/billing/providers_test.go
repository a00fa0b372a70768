package billing

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func recordings(t *testing.T, s *site) {
	read := func(name string) []byte {
		data, err := os.ReadFile(testenv.Corpus(t, "providers", name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	var expected map[string]struct {
		Status   int `json:"http_status"`
		Protocol string
		Tokens   *struct{ Input, Cached, Output int64 }
	}
	if err := json.Unmarshal(read("expected.json"), &expected); err != nil || len(expected) == 0 {
		t.Fatalf("%d recordings, %v", len(expected), err)
	}
	a, told := s.account(t, "1000000"), int64(0)
	for name, want := range expected {
		s.model.On(name, model.Turn{Status: want.Status, Body: string(read(name))})
		path := map[string]string{"chat": chatPath, "responses": "/v1/responses", "messages": "/v1/messages"}[want.Protocol]
		body := ask("digits", name, streamed(strings.HasSuffix(name, ".sse")))
		if want.Protocol == "responses" {
			body = strings.Replace(body, `"messages"`, `"input"`, 1)
		}
		r := a.post(t, path, body)
		told += max(r.cost(), 0)
		switch tokens := want.Tokens; {
		case tokens != nil: // each kind of token has its own three digits of the cost
			if cost := tokens.Input - tokens.Cached + 1000*tokens.Cached + 1_000_000*tokens.Output; r.cost() != cost {
				t.Errorf("%s: charged %d, want %d for %+v", name, r.cost(), cost, *tokens)
			}
		case r.status != 200:
			if r.cost() > 0 {
				t.Errorf("%s: a failure was charged: %v", name, r)
			}
		case r.cost()%1000 != int64(len(body)+3)/4 || r.cost() < 1_000_000:
			t.Errorf("%s has output and no usage, and was charged %d", name, r.cost())
		}
	}
	if u := a.usage(t); u.Cost != told || u.Balance != 1e12-told || u.Requests != int64(len(expected)) {
		t.Errorf("%+v, but the caller was told %d", u, told)
	}
}

func officialSDKs(t *testing.T, s *site) {
	a := s.account(t, "1")
	node := testenv.Node(t, "billing-sdks.mjs", s.URL, a.key, "priced")
	var stderr strings.Builder
	node.Stderr = &stderr
	output, err := node.Output()
	type result struct {
		Text string
		Cost int64
	}
	var got map[string]result
	if err != nil || json.Unmarshal(output, &got) != nil {
		t.Fatalf("%v\n%s%s", err, output, &stderr)
	}
	answer := result{model.DefaultText, defaultCost}
	want := map[string]result{
		"chat": answer, "chat stream": answer, "responses": answer, "responses stream": answer, "messages": answer, "messages stream": answer,
		"embeddings": {"0.5 -0.25 1", model.DefaultInput}, "idempotent": {"true true", defaultCost}, "too dear": {"402 insufficient_quota", 0},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if u := a.usage(t); u.Balance != 1_000_000-7*defaultCost-model.DefaultInput {
		t.Errorf("%+v", u)
	}
}
