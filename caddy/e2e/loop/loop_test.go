package loop

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/site"
)

const finalText = "That is the answer."

var finalTurn = model.Turn{Text: finalText}

func (r reply) statuses() string { return r.get("scirouter.tool_calls.#.status").Raw }

var loopScenarios = map[string]scenario{
	"what the provider is sent": bothWays(func(t *testing.T, w *world, stream bool) {
		first := calls(w.fetch("/article"), w.fetch("/notes.txt"))
		first.Reasoning = "I should read."
		script := w.main.On(t.Name(), first, finalTurn)
		r := w.chat(t, chatBody(t, "priced", stream, `"tool_choice":"required"`, `"scirouter":{"max_tool_rounds":30}`,
			`"tools":[`+ownFunction+`,{"type":"mcp","server_label":"scirouter","allowed_tools":["fetch_page"],"require_approval":"never"}]`))
		r.answered(t, finalText)
		sent := script.Requests()
		equal(t, "round 0", sent[0].Get("[tools.#.function.name,tool_choice,scirouter]").Raw, `[["weather","fetch_page"],"required"]`)
		equal(t, "round 1", sent[1].Get("[messages.#.role,messages.#.tool_call_id,messages.1.reasoning_content,tool_choice]").Raw,
			`[["user","assistant","tool","tool"],["call_0_0","call_0_1"],"I should read.","auto"]`)
		contains(t, "the first result", sent[1].Get("messages.2.content").Str, site.ArticleSentence)
		for _, private := range []string{w.siteURL, site.ArticleSentence} {
			equal(t, "arguments or text in the reply", strings.Contains(r.body, private), false)
		}
	}),

	"all five tools are offered by default": func(t *testing.T, w *world) {
		script := w.main.On(t.Name(), finalTurn)
		r := w.chat(t, chatBody(t, "priced", false, hosted))
		equal(t, "tools", script.Requests()[0].Get("tools.#.function.name").Raw,
			`["fetch_page","find_precedents","resolve_identifier","search_literature","web_search"]`)
		equal(t, "totals", r.get("scirouter.[tool_rounds,tool_calls,citations]").Raw, `[1,[]]`)
	},

	"tool chunks": func(t *testing.T, w *world) {
		w.main.On(t.Name(), calls(w.fetch("/article")), calls(w.fetch("/notes.txt")), finalTurn)
		var tools []string
		for _, chunk := range w.chat(t, chatBody(t, "priced", true, hosted)).chunks {
			equal(t, "identity", chunk.Get("[id,object,created]").Raw, `["chatcmpl-round0","chat.completion.chunk",1700000000]`)
			if tool := chunk.Get("scirouter.tool"); tool.Exists() {
				equal(t, "choices", chunk.Get("choices").Raw, "[]")
				tools = append(tools, tool.Get("[round,status]").Raw)
			}
		}
		// The first start is left out, as the stream had no chunk yet.
		equal(t, "tool chunks", strings.Join(tools, ""), `[0,"done"][1,""][1,"done"]`)
	},

	"calls run side by side": func(t *testing.T, w *world) {
		var arrived sync.WaitGroup
		var turn model.Turn
		for i := range 4 {
			arrived.Add(1)
			path := fmt.Sprint("/together/", i)
			w.site.Handle(path, func(rw http.ResponseWriter, _ *http.Request) {
				arrived.Done()
				arrived.Wait()
				_, _ = io.WriteString(rw, "This is the page "+path)
			})
			turn.Calls = append(turn.Calls, w.fetch(path))
		}
		script := w.main.On(t.Name(), turn, finalTurn)
		equal(t, "statuses", w.chat(t, chatBody(t, "priced", false, hosted)).statuses(), `["done","done","done","done"]`)
		for i := range 4 {
			contains(t, "a result", script.Requests()[1].Get(fmt.Sprint("messages.", 2+i, ".content")).Str, fmt.Sprint("page /together/", i))
		}
	},

	"a mixed round": bothWays(func(t *testing.T, w *world, stream bool) {
		turn := calls(w.fetch("/skipped"), model.Call{Name: "weather", Arguments: `{"city":"合肥"}`})
		turn.Finish = "stop"
		script := w.main.On(t.Name(), turn)
		r := w.chat(t, chatBody(t, "priced", stream, `"tools":[{"type":"mcp","server_label":"scirouter"},`+ownFunction+`]`))
		equal(t, "calls", r.toolCalls().Get("#.[id,function.name,function.arguments]").Raw, `[["call_0_1","weather","{\"city\":\"合肥\"}"]]`)
		equal(t, "index", r.toolCalls().Get("0.index").Int(), 0)
		equal(t, "finish", r.get("choices.0.finish_reason").Str, "tool_calls")
		equal(t, "listed", r.get("scirouter.tool_calls.#.[name,status]").Raw, `[["fetch_page","skipped"]]`)
		equal(t, "rounds and fetches", [2]int{script.Count(), w.site.Hits("/skipped")}, [2]int{1, 0})
	}),

	"refused, unknown and broken calls": bothWays(func(t *testing.T, w *world, stream bool) {
		script := w.main.On(t.Name(), calls(w.fetch("/private"), model.Call{Name: "multi_tool_use.parallel"},
			model.Call{Name: "fetch_page", Arguments: `{"url":`}, model.Call{Name: "fetch_page"}), finalTurn)
		r := w.chat(t, chatBody(t, "priced", stream, hosted))
		r.answered(t, finalText)
		equal(t, "statuses", r.statuses(), `["failed","failed","failed","failed"]`)
		sent := script.Requests()[1]
		equal(t, "broken arguments in the history", sent.Get("messages.1.tool_calls.2.function.arguments").Str, "{}")
		for i, cause := range []string{"robots.txt", "no such tool", "JSON", "url"} {
			contains(t, "a result", sent.Get(fmt.Sprint("messages.", 2+i, ".content")).Str, cause)
		}
	}),

	"a rate-limited tool": bothWays(func(t *testing.T, w *world, stream bool) {
		script := w.main.On(t.Name(), calls(w.fetch("/article")), calls(w.fetch("/article")), finalTurn)
		r := w.chat(t, chatBody(t, "priced", stream, hosted), "Authorization", "Bearer "+w.NewKey(t, "--tool-rate", "1/1h").Key)
		r.answered(t, finalText)
		equal(t, "statuses", r.statuses(), `["done","failed"]`)
		contains(t, "the result", script.Requests()[2].Get("messages.4.content").Str, "Too many calls")
	}),

	"a provider error in a later round": bothWays(func(t *testing.T, w *world, stream bool) {
		w.main.On(t.Name(), calls(w.fetch("/article")), model.Turn{Status: http.StatusInternalServerError})
		r := w.chat(t, chatBody(t, "priced", stream, hosted))
		if stream {
			r.refused(t, http.StatusOK, "upstream_error")
		} else {
			r.refused(t, http.StatusBadGateway, "upstream_error")
			equal(t, "X-Should-Retry", r.header.Get("X-Should-Retry"), "false")
		}
		equal(t, "cost", r.get("scirouter.cost_quota").Int(), roundCost)
	}),

	"a cut round runs no tool": func(t *testing.T, w *world) {
		w.main.On(t.Name(), model.Turn{Body: fmt.Sprintf(
			`data: {"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"fetch_page","arguments":%q}}]}}]}`+"\n\n", w.fetch("/cut").Arguments)})
		w.chat(t, chatBody(t, "priced", true, hosted)).refused(t, http.StatusBadGateway, "upstream_error")
		equal(t, "fetches", w.site.Hits("/cut"), 0)
	},

	"a model that cannot call functions": bothWays(func(t *testing.T, w *world, stream bool) {
		script := w.main.On(t.Name(), model.Turn{Status: http.StatusBadRequest, Body: `{"error":{"message":"gemma does not support tools"}}`})
		r := w.chat(t, chatBody(t, "priced", stream, hosted))
		r.refused(t, http.StatusBadRequest, "invalid_request")
		contains(t, "message", r.body, "does not support tools")
		equal(t, "rounds", script.Count(), 1)
	}),

	"a caller who hangs up stops the loop and its tools": bothWays(func(t *testing.T, w *world, stream bool) {
		path := fmt.Sprint("/waiting/", stream)
		ctx, hangUp := context.WithCancel(t.Context())
		stopped := make(chan struct{})
		w.site.Handle(path, func(_ http.ResponseWriter, r *http.Request) {
			hangUp()
			<-r.Context().Done()
			close(stopped)
		})
		script := w.main.On(t.Name(), calls(w.fetch(path)), finalTurn)
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, w.URL+"/v1/chat/completions", strings.NewReader(chatBody(t, "priced", stream, hosted)))
		request.Header.Set("Authorization", "Bearer "+w.Key)
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
			t.Fatalf("answered %s", response.Status)
		}
		closed(t, "the fetch stops", stopped)
		// A loop that went on would have called the model before this request does.
		w.chat(t, chatBody(t, "priced", false, `"scirouter":{}`))
		equal(t, "model calls, with that one", script.Count(), 2)
	}),

	"citations": bothWays(func(t *testing.T, w *world, stream bool) {
		text := "See [it](" + w.siteURL + "/article), doi:10.1000/given and （https://example.org/made-up）。"
		w.main.On(t.Name(), calls(w.fetch("/article")), model.Turn{Text: text})
		body := strings.Replace(chatBody(t, "priced", stream, hosted, `"scirouter":{"check_citations":true}`),
			`"messages":[`, `"messages":[{"role":"system","content":[{"type":"text","text":"Start from https://doi.org/10.1000/given."}]},`, 1)
		r := w.chat(t, body)
		r.answered(t, text)
		equal(t, "citations", r.get("scirouter.citations.#.[kind,status]").Raw, `[["url","read"],["doi","given"],["url","unseen"]]`)
	}),

	"citations with no hosted tool": func(t *testing.T, w *world) {
		script := w.main.On(t.Name(), model.Turn{Text: "See PMID: 12345678."})
		r := w.chat(t, chatBody(t, "priced", false, `"scirouter":{"check_citations":true}`))
		equal(t, "citations", r.get("scirouter.citations.#.[kind,status]").Raw, `[["pmid","unseen"]]`)
		equal(t, "sent", string(script.Requests()[0].Body), chatBody(t, "their-name", false))
	},

	"a bad request names its parameter": func(t *testing.T, w *world) {
		entry := func(members string) string { return `"tools":[{"type":"mcp",` + members + `}]` }
		for members, param := range map[string]string{
			entry(`"server_label":"other"`):                                                          "tools[0].server_label",
			entry(`"server_label":"scirouter","server_url":"https://example.org"`):                   "tools[0].server_url",
			entry(`"server_label":"scirouter","require_approval":"always"`):                          "tools[0].require_approval",
			entry(`"server_label":"scirouter","allowed_tools":["call"]`):                             "tools[0].allowed_tools",
			entry(`"server_label":"scirouter","allowed_tools":"web_search"`):                         "tools[0].allowed_tools",
			entry(`"server_label":"scirouter"},{"type":"function","function":{"name":"web_search"}`): "tools[1].function.name",
			hosted + `,"scirouter":{"max_tool_rounds":0}`:                                            "scirouter.max_tool_rounds",
			hosted + `,"scirouter":{"max_tool_rounds":31}`:                                           "scirouter.max_tool_rounds",
			hosted + `,"scirouter":{"check_citations":"yes"}`:                                        "scirouter.check_citations",
			hosted + `,"n":2`: "n",
		} {
			r := w.chat(t, chatBody(t, "priced", false, members))
			r.refused(t, http.StatusBadRequest, "invalid_request")
			equal(t, members, r.get("error.param").Str, param)
		}
	},
}
