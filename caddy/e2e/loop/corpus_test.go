package loop

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func readRecording(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(testenv.Corpus(t, "providers", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// eachRecording scripts the stand-in with each recorded chat reply in turn.
func eachRecording(check func(t *testing.T, w *world, recorded model.Turn, stream bool, want gjson.Result)) scenario {
	return func(t *testing.T, w *world) {
		for name, want := range gjson.Parse(readRecording(t, "expected.json")).Map() {
			if want.Get("protocol").Str == "chat" && want.Get("http_status").Int() == http.StatusOK {
				t.Run(name, func(t *testing.T) {
					check(t, w, model.Turn{Body: readRecording(t, name)}, strings.HasSuffix(name, ".sse"), want)
				})
			}
		}
	}
}

var corpusScenarios = map[string]scenario{
	// The recorded calls are declared as the caller's, so the loop hands them over.
	"recordings reach the caller through the loop": eachRecording(func(t *testing.T, w *world, recorded model.Turn, stream bool, want gjson.Result) {
		w.main.On(t.Name(), recorded)
		tools := `{"type":"mcp","server_label":"scirouter"}`
		for _, name := range want.Get("tool_calls.#.name").Array() {
			tools += `,{"type":"function","function":{"name":` + name.Raw + `}}`
		}
		r := w.chat(t, chatBody(t, "priced", stream, `"tools":[`+tools+`]`))
		if tokens := want.Get("tokens"); tokens.Exists() {
			equal(t, "cost", r.get("scirouter.cost_quota").Int(), tokens.Get("input").Int()+2*tokens.Get("output").Int())
		}
		if want.Get("error").IsObject() {
			contains(t, "error", r.get("error.message").Str, want.Get("error.message").Str)
			return
		}
		r.answered(t, want.Get("content").Str)
		if tokens := want.Get("tokens"); tokens.Exists() {
			equal(t, "usage", r.get("usage.[prompt_tokens,prompt_tokens_details.cached_tokens,completion_tokens]").Raw, tokens.Get("[input,cached,output]").Raw)
		}
		got, wanted := r.toolCalls().Array(), want.Get("tool_calls").Array()
		if len(got) != len(wanted) {
			t.Fatalf("got the calls %s", r.toolCalls())
		}
		for i, call := range got {
			equal(t, "call", call.Get("function.name").Str+call.Get("function.arguments").Str, wanted[i].Get("name").Str+wanted[i].Get("arguments").Str)
		}
	}),

	// Here they are nobody's, so each gets a failed result and the model is called again.
	"recordings go back to the provider": eachRecording(func(t *testing.T, w *world, recorded model.Turn, stream bool, want gjson.Result) {
		if !want.Get("tool_calls.0").Exists() {
			return
		}
		script := w.main.On(t.Name(), recorded, finalTurn)
		r := w.chat(t, chatBody(t, "priced", stream, hosted))
		contains(t, "the answer", r.text(), finalText)
		sent := script.Requests()[1]
		equal(t, "one result for each call", sent.Get("messages.#.tool_call_id").Raw, sent.Get("messages.1.tool_calls.#.id").Raw)
		equal(t, "reasoning", sent.Get("messages.1.reasoning_content").Str+sent.Get("messages.1.reasoning").Str, want.Get("reasoning").Str)
		equal(t, "signature", sent.Get("messages.1.extra_content").Raw, gjson.Get(recorded.Body, "choices.0.message.extra_content").Raw)
		equal(t, "signed blocks", sent.Get("messages.1.reasoning_details.#.[signature,data]").Raw, want.Get("reasoning_details.#.[signature,data]").Raw)
	}),

	"recorded errors": func(t *testing.T, w *world) {
		w.main.On(t.Name(), model.Turn{Status: http.StatusUnauthorized, Body: readRecording(t, "mistral-401.json")})
		w.chat(t, chatBody(t, "priced", false)).refused(t, http.StatusBadGateway, "upstream_error")
		w.main.On(t.Name(), model.Turn{Status: http.StatusTooManyRequests, Body: readRecording(t, "openrouter-429.json")})
		r := w.chat(t, chatBody(t, "priced", false))
		r.refused(t, http.StatusTooManyRequests, "rate_limit_exceeded")
		equal(t, "the operator's account id is shown", strings.Contains(r.body, "user_"), false)
	},
}
