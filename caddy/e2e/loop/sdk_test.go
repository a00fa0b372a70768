package loop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

var withHostedTools = option.WithJSONSet("tools", []map[string]string{{"type": "mcp", "server_label": "scirouter"}})

func (w *world) sdk() *openai.Client {
	client := openai.NewClient(option.WithBaseURL(w.URL+w.prefix+"/v1"), option.WithAPIKey(w.Key))
	return &client
}

func chatParams(t *testing.T) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{Model: "priced", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(t.Name())}}
}

func (w *world) scriptThreeRounds(prompt string) {
	second := calls(w.fetch("/notes.txt"), w.fetch("/private"))
	second.Text = "One more. "
	w.main.On(prompt, calls(w.fetch("/article")), second, finalTurn)
}

// completeWithSDK returns the completion and our member of it.
func completeWithSDK(t *testing.T, w *world, stream bool) (*openai.ChatCompletion, gjson.Result) {
	t.Helper()
	if !stream {
		completion, err := w.sdk().Chat.Completions.New(t.Context(), chatParams(t), withHostedTools)
		if err != nil {
			t.Fatal(err)
		}
		return completion, gjson.Get(completion.RawJSON(), "scirouter")
	}
	var accumulated openai.ChatCompletionAccumulator
	var totals gjson.Result
	chunks := w.sdk().Chat.Completions.NewStreaming(t.Context(), chatParams(t), withHostedTools)
	for chunks.Next() {
		if !accumulated.AddChunk(chunks.Current()) {
			t.Errorf("the accumulator dropped %s", chunks.Current().RawJSON())
		}
		totals = gjson.Get(chunks.Current().RawJSON(), "scirouter")
	}
	if err := chunks.Err(); err != nil {
		t.Fatal(err)
	}
	return &accumulated.ChatCompletion, totals
}

func threeRoundsWithGoSDK(cost int) scenario {
	return bothWays(func(t *testing.T, w *world, stream bool) {
		w.scriptThreeRounds(t.Name())
		completion, totals := completeWithSDK(t, w, stream)
		choice := completion.Choices[0]
		equal(t, "text", choice.Message.Content, map[bool]string{true: "One more. "}[stream]+finalText)
		equal(t, "role and finish", string(choice.Message.Role)+" "+choice.FinishReason, "assistant stop")
		equal(t, "calls", len(choice.Message.ToolCalls), 0)
		equal(t, "usage", [3]int64{completion.Usage.PromptTokens, completion.Usage.CompletionTokens, completion.Usage.TotalTokens}, [3]int64{30, 15, 45})
		equal(t, "totals", totals.Get("[tool_rounds,cost_quota,tool_calls.#.[round,id,status]]").Raw,
			fmt.Sprintf(`[3,%d,[[0,"call_0_0","done"],[1,"call_1_0","done"],[1,"call_1_1","failed"]]]`, cost))
	})
}

var sdkScenarios = map[string]scenario{
	"Go SDK: three rounds": threeRoundsWithGoSDK(3 * roundCost),

	"Go SDK: a provider error in mid-stream": func(t *testing.T, w *world) {
		w.main.On(t.Name(), calls(w.fetch("/article")), model.Turn{Text: "Half an", Error: "the provider broke"})
		chunks, text := w.sdk().Chat.Completions.NewStreaming(t.Context(), chatParams(t), withHostedTools), ""
		for chunks.Next() {
			for _, choice := range chunks.Current().Choices {
				text += choice.Delta.Content
			}
		}
		equal(t, "text", text, "Half an")
		contains(t, "error", fmt.Sprint(chunks.Err()), "the provider broke")
	},

	"Go SDK: a failed loop is not run again": func(t *testing.T, w *world) {
		script := w.main.On(t.Name(), calls(w.fetch("/article")), model.Turn{Status: 500})
		_, err := w.sdk().Chat.Completions.New(t.Context(), chatParams(t), withHostedTools)
		contains(t, "error", fmt.Sprint(err), "502")
		equal(t, "model calls", script.Count(), 2)
	},

	"Go SDK: embeddings, responses and models": func(t *testing.T, w *world) {
		vectors, err := w.sdk().Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "priced", Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String(t.Name())}})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "vector and cost", fmt.Sprint(vectors.Data[0].Embedding, gjson.Get(vectors.RawJSON(), "scirouter.cost_quota")), "[0.5 -0.25 1] 10")

		params := responses.ResponseNewParams{Model: "priced", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(t.Name())}}
		response, err := w.sdk().Responses.New(t.Context(), params)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "text", response.OutputText(), model.DefaultText)
		events := w.sdk().Responses.NewStreaming(t.Context(), params)
		var last responses.ResponseStreamEventUnion
		for events.Next() {
			last = events.Current()
		}
		equal(t, "last event", fmt.Sprint(events.Err(), gjson.Get(last.RawJSON(), "[type,scirouter.cost_quota]")), `<nil> ["response.completed",20]`)

		if listed, err := w.sdk().Models.Get(t.Context(), "pair/a"); err != nil || listed.ID != "pair/a" {
			t.Errorf("got %v, %v", listed, err)
		}
	},

	"Node SDKs": func(t *testing.T, w *world) {
		w.scriptThreeRounds("node loop")
		w.main.On("node mixed", calls(w.fetch("/skipped"), model.Call{Name: "weather", Arguments: `{"city":"Oslo"}`}))
		w.main.On("node broken", model.Turn{Text: "Half", Error: "the provider broke"})
		script := w.main.On("node messages", model.Turn{Usage: &model.Usage{Input: 30, Cached: 20, Output: 5}})
		node := testenv.Node(t, "v1.mjs", w.URL, w.NewKey(t).Key)
		var stderr strings.Builder
		node.Stderr = &stderr
		if out, err := node.Output(); err != nil || string(out) != "ok\n" {
			t.Fatalf("%v\n%s%s", err, out, &stderr)
		}
		sent := script.Requests()[0].Header
		equal(t, "headers", sent.Get("X-Api-Key")+" "+sent.Get("Anthropic-Version")+" "+sent.Get("Anthropic-Beta"), providerKey+" 2023-01-01 some-beta")
	},
}
