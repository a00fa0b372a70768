package loop

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/fixtures/model"
)

// untilFinal calls tools for as long as it is allowed to.
func untilFinal(turn model.Turn) func(model.Request) model.Turn {
	return func(r model.Request) model.Turn {
		if !r.Get("tools").Exists() || r.Get("tool_choice").Str == "none" {
			return finalTurn
		}
		return turn
	}
}

func hasToolHistory(r model.Request) bool { return r.Get(`messages.#(role=="tool")`).Exists() }

var boundScenarios = map[string]scenario{
	"the round limit": bothWays(func(t *testing.T, w *world, stream bool) {
		script := w.main.OnFunc(t.Name(), untilFinal(calls(w.fetch("/notes.txt"))))
		r := w.chat(t, chatBody(t, "priced", stream, hosted, `"parallel_tool_calls":true`, `"tool_choice":"auto"`))
		r.answered(t, finalText)
		equal(t, "totals", r.get("scirouter.[tool_rounds,tool_calls.#.round]").Raw, `[7,[0,1,2,3,4,5]]`)
		equal(t, "cost", r.get("scirouter.cost_quota").Int(), 7*roundCost)
		equal(t, "the final round", script.Requests()[6].Get("[tools,tool_choice,parallel_tool_calls,messages.12.role]").Raw, `["tool"]`)
	}),

	"a provider that wants its tools kept": func(t *testing.T, w *world) {
		script := w.backup.OnFunc(t.Name(), untilFinal(calls(w.fetch("/notes.txt"))))
		w.chat(t, chatBody(t, "quirky", false, hosted, `"scirouter":{"max_tool_rounds":1}`)).answered(t, finalText)
		equal(t, "the final round", script.Requests()[1].Get("[tools.0.type,tool_choice]").Raw, `["function","none"]`)
	},

	"a final round that fails is sent again as text": bothWays(func(t *testing.T, w *world, stream bool) {
		for _, failure := range []model.Turn{{Status: http.StatusBadRequest}, calls(w.fetch("/never"))} {
			script := w.main.OnFunc(t.Name(), func(r model.Request) model.Turn {
				if hasToolHistory(r) {
					return failure
				}
				return untilFinal(calls(w.fetch("/article")))(r)
			})
			w.chat(t, chatBody(t, "priced", stream, hosted, `"scirouter":{"max_tool_rounds":1}`)).answered(t, finalText)
			equal(t, "rounds", script.Count(), 3)
			contains(t, "the last message", script.Requests()[2].Get("messages.2.content").Str, "[Result of fetch_page]")
		}
		equal(t, "fetches in a final round", w.site.Hits("/never"), 0)
	}),

	"a context overflow": bothWays(func(t *testing.T, w *world, stream bool) {
		overflow := model.Turn{Status: http.StatusBadRequest, Body: `{"error":{"message":"Too long.","code":"context_length_exceeded"}}`}
		context := 6000
		script := w.main.OnFunc(t.Name(), func(r model.Request) model.Turn {
			if len(r.Get("messages").Raw) > context {
				return overflow
			}
			return untilFinal(calls(w.fetch("/long")))(r)
		})
		r := w.chat(t, chatBody(t, "priced", stream, hosted))
		r.answered(t, finalText)
		equal(t, "cost of the two rounds that ran", r.get("scirouter.cost_quota").Int(), 2*roundCost)
		last := script.Requests()[script.Count()-1].Get("messages.2.content").Str
		equal(t, "some of the result is kept", len(last) > context/4, true)

		// No trimming helps where the caller's own messages are too long.
		script = w.main.On(t.Name(), calls(w.fetch("/long")), overflow)
		equal(t, "error", w.chat(t, chatBody(t, "priced", stream, hosted)).get("error.code").Str, "context_length_exceeded")
		equal(t, "gives up soon", script.Count() < 8, true)
	}),

	"too many calls in a round": func(t *testing.T, w *world) {
		script := w.main.OnFunc(t.Name(), untilFinal(calls(slices.Repeat([]model.Call{w.fetch("/notes.txt")}, 18)...)))
		r := w.chat(t, chatBody(t, "priced", false, hosted), "Authorization", "Bearer "+w.NewKey(t).Key)
		r.answered(t, finalText)
		equal(t, "statuses", r.statuses(), "["+strings.Repeat(`"done",`, 16)+`"skipped","skipped"]`)
		equal(t, "messages of the final round", script.Requests()[1].Get("messages.#").Int(), 2+18)
	},

	"too much tool text": func(t *testing.T, w *world) {
		script := w.main.OnFunc(t.Name(), untilFinal(calls(slices.Repeat([]model.Call{w.fetch("/long")}, 16)...)))
		w.chat(t, chatBody(t, "priced", false, hosted), "Authorization", "Bearer "+w.NewKey(t).Key).answered(t, finalText)
		size := 0
		for _, content := range script.Requests()[script.Count()-1].Get(`messages.#(role=="tool")#.content`).Array() {
			size += len(content.Str)
		}
		if script.Count() != 3 || size < 500<<10 || size > 513<<10 {
			t.Errorf("%d rounds, and %d bytes of results", script.Count(), size)
		}
	},
}
