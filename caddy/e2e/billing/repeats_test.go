package billing

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

const idempotencyKey = "Idempotency-Key"

func (r reply) replayed() bool { return r.header.Get("Idempotent-Replayed") == "true" }

func TestIdempotencyAcrossAKill(t *testing.T) {
	s := start(t)
	a := s.account(t, "10")
	type run struct {
		body, reply string
		script      *model.Script
		rounds      int
	}
	runs := map[string]*run{
		"whole":         {body: ask("priced", "whole"), rounds: 1},
		"stream":        {body: ask("priced", "stream", streamed(true)), rounds: 1},
		"loop":          {body: ask("priced", "loop", hostedTools), rounds: 2},
		"streamed loop": {body: ask("priced", "streamed loop", hostedTools, streamed(true)), rounds: 2},
	}
	for name, run := range runs {
		run.script = s.model.On(name, []model.Turn{searchTurn, {}}[2-run.rounds:]...)
		replies := make([]reply, 50)
		together(len(replies), func(i int) { replies[i] = a.chat(t, run.body, idempotencyKey, name) })
		firsts := 0
		for _, r := range replies {
			if r.want(t, http.StatusOK, int64(run.rounds)*defaultCost); !r.replayed() {
				firsts++
			}
			if run.reply = replies[0].body; r.body != run.reply || r.header.Get("Content-Type") != replies[0].header.Get("Content-Type") {
				t.Fatalf("%s: two replies differ:\n%v\n%v", name, replies[0], r)
			}
		}
		if firsts != 1 || run.script.Count() != run.rounds || run.script.Requests()[0].Header.Get(idempotencyKey) != "" {
			t.Errorf("%s: %d first replies and %d model calls", name, firsts, run.script.Count())
		}
	}

	// Three more are under way at the kill: in the first round, in a tool, and in the second round.
	var fetches atomic.Int64
	page := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			fetches.Add(1)
			<-r.Context().Done()
		}
	}))
	defer page.Close()
	never := model.Turn{Hold: make(chan struct{})}
	fetch := model.Turn{Calls: []model.Call{{Name: "fetch_page", Arguments: fmt.Sprintf(`{"url":"%s/slow"}`, page.URL)}}}
	unbilled, inTool, inRound := s.model.On("unbilled", never), s.model.On("in a tool", fetch), s.model.On("in a round", searchTurn, never)
	var dying sync.WaitGroup
	for _, name := range []string{"unbilled", "in a tool", "in a round"} {
		dying.Go(func() { _, _ = a.try(t.Context(), chatPath, ask("priced", name, hostedTools), idempotencyKey, name) })
	}
	testenv.Eventually(t, "all three are under way", func() bool { return unbilled.Count() == 1 && fetches.Load() == 1 && inRound.Count() == 2 })
	s.Kill()
	dying.Wait()
	s.Restart(t)

	for name, run := range runs {
		if r := a.chat(t, run.body, idempotencyKey, `"`+name+`"`); !r.replayed() || r.body != run.reply || run.script.Count() != run.rounds {
			t.Errorf("%s after the restart: %v", name, r)
		}
	}
	for _, name := range []string{"in a tool", "in a round"} {
		r := a.chat(t, ask("priced", name, hostedTools), idempotencyKey, name)
		if r.want(t, http.StatusInternalServerError, defaultCost); r.code() != "reply_lost" || r.header.Get("X-Should-Retry") != "false" {
			t.Errorf("killed %s: %v", name, r)
		}
	}
	if inTool.Count() != 1 || inRound.Count() != 2 {
		t.Errorf("the retries ran: %d and %d model calls", inTool.Count(), inRound.Count())
	}
	s.model.On("unbilled", model.Turn{})
	a.chat(t, ask("priced", "unbilled", hostedTools), idempotencyKey, "unbilled").want(t, http.StatusOK, defaultCost)
	if u, books := a.usage(t), s.audit(t); u.Balance != 10_000_000-9*defaultCost || books.Charges != 9 {
		t.Errorf("%+v and %+v, want 9 rounds charged", u, books)
	}
}

func idempotencyRules(t *testing.T, s *site) {
	a, body := s.account(t, "1"), ask("priced", "rules")
	script := s.model.On("rules", model.Turn{})
	first := a.chat(t, body, idempotencyKey, "v")
	if again := a.chat(t, body, idempotencyKey, "v"); again.header.Get("X-Request-Id") != first.receipt().Get("request_id").Str {
		t.Errorf("the replay's request id: %v", again)
	}
	for name, c := range map[string]struct {
		reply  reply
		status int
	}{
		"another body":            {a.chat(t, ask("priced", "other"), idempotencyKey, "v"), http.StatusUnprocessableEntity},
		"another path":            {a.post(t, "/v1/messages", body, idempotencyKey, "v"), http.StatusUnprocessableEntity},
		"an empty value":          {a.chat(t, body, idempotencyKey, ""), http.StatusBadRequest},
		"a long value":            {a.chat(t, body, idempotencyKey, strings.Repeat("v", 256)), http.StatusBadRequest},
		"another account":         {s.account(t, "1").chat(t, body, idempotencyKey, "v"), http.StatusOK},
		"another key":             {a.withKey(t, keyLimits{}).chat(t, body, idempotencyKey, "v"), http.StatusOK},
		"a key without the model": {a.withKey(t, keyLimits{models: []string{"flat"}}).chat(t, body, idempotencyKey, "v"), http.StatusForbidden},
	} {
		if c.reply.status != c.status || c.reply.replayed() {
			t.Errorf("%s: %v", name, c.reply)
		}
	}
	if script.Count() != 3 {
		t.Errorf("%d model calls, want one for each of three keys", script.Count())
	}

	for name, c := range map[string]struct {
		model, member string
		turns         []model.Turn
		replayed      bool
	}{
		"a free failure":    {"priced", "", []model.Turn{{Status: http.StatusInternalServerError}}, false},
		"a free cut stream": {"free", streamed(true), []model.Turn{{Cut: true}}, false},
		"a free answer":     {"free", streamed(true), []model.Turn{{}}, true},
		"a paid cut stream": {"priced", streamed(true), []model.Turn{{Cut: true}}, true},
		"a paid failure":    {"priced", hostedTools, []model.Turn{searchTurn, {Status: http.StatusInternalServerError}}, true},
	} {
		script, body := s.model.On(name, c.turns...), ask(c.model, name, c.member)
		first, calls := a.chat(t, body, idempotencyKey, name), script.Count()
		again := a.chat(t, body, idempotencyKey, name)
		if again.replayed() != c.replayed || (script.Count() == calls) != c.replayed || c.replayed && (again.body != first.body || again.status != first.status) {
			t.Errorf("%s: first %v\nthen %v", name, first, again)
		}
	}
}

func idempotentRunOutlivesItsCaller(t *testing.T, s *site) {
	a, goOn := s.account(t, "1"), make(chan struct{})
	script := s.model.On("left", model.Turn{Text: "Let me look.", Calls: searchTurn.Calls, Pause: goOn}, model.Turn{Text: "Done."})
	body := ask("priced", "left", hostedTools, streamed(true))
	a.hangUp(t, chatPath, body, true, script, idempotencyKey, "v")
	close(goOn)
	r := a.chat(t, body, idempotencyKey, "v")
	if r.want(t, http.StatusOK, 2*defaultCost); !r.replayed() || !strings.Contains(r.body, "Done.") || script.Count() != 2 {
		t.Errorf("%v", r)
	}
}

// The route /small has a short wait and small stores.
func idempotencyLimits(t *testing.T, s *site) {
	a, goOn := s.account(t, "1"), make(chan struct{})
	post := func(body, value string) reply { return a.post(t, "/small"+chatPath, body, idempotencyKey, value) }
	script := s.model.On("slow", model.Turn{Hold: goOn})
	var first sync.WaitGroup
	first.Go(func() { post(ask("priced", "slow"), "slow") })
	testenv.Eventually(t, "the first is running", func() bool { return script.Count() == 1 })
	if r := post(ask("priced", "slow"), "slow"); r.status != http.StatusConflict || r.header.Get("Retry-After") == "" {
		t.Errorf("after the wait: %v", r)
	}
	close(goOn)
	first.Wait()

	s.model.On("large", model.Turn{Text: strings.Repeat("word ", 500)})
	for _, stream := range []bool{false, true} {
		body := ask("priced", "large", streamed(stream))
		r := post(body, fmt.Sprint(stream))
		if r.want(t, http.StatusOK, defaultCost); strings.Count(r.body, "word ") != 500 {
			t.Errorf("a reply too large to store: %v", r)
		}
		post(body, fmt.Sprint(stream)).want(t, http.StatusInternalServerError, defaultCost)
	}

	s.model.On("huge", model.Turn{Text: strings.Repeat("x", storedBytes)})
	a.chat(t, ask("priced", "huge"), idempotencyKey, "huge").want(t, http.StatusOK, defaultCost)
	if r := a.chat(t, ask("priced", "more"), idempotencyKey, "more"); r.status != http.StatusTooManyRequests {
		t.Errorf("past the account's stored bytes: %v", r)
	}
	if u := a.usage(t); u.Balance != 1_000_000-4*defaultCost {
		t.Errorf("%+v, want 4 charges", u)
	}
}

func responseCache(t *testing.T, s *site) {
	const zero = `"temperature":0`
	a := s.account(t, "1")
	for name, c := range map[string]struct {
		path, body string
		turn       model.Turn
		second     string
	}{
		"whole":          {chatPath, ask("priced", "whole", zero), model.Turn{}, "hit"},
		"stream":         {chatPath, ask("priced", "stream", `"temperature":0.0`, streamed(true)), model.Turn{}, "hit"},
		"bare stream":    {chatPath, ask("priced", "bare stream", zero, `"stream":true`), model.Turn{}, "hit"},
		"vector":         {"/v1/embeddings", `{"model":"priced","input":"vector"}`, model.Turn{}, "hit"},
		"own limit":      {chatPath, ask("priced", "own limit", zero, `"max_tokens":5`), model.Turn{Finish: "length"}, "hit"},
		"our limit":      {chatPath, ask("priced", "our limit", zero), model.Turn{Finish: "length"}, "fwd=miss"},
		"error":          {chatPath, ask("priced", "error", zero), model.Turn{Status: http.StatusBadRequest}, "fwd=miss"},
		"cut":            {chatPath, ask("priced", "cut", zero, streamed(true)), model.Turn{Cut: true}, "fwd=miss"},
		"too large":      {"/small" + chatPath, ask("priced", "too large", zero), model.Turn{Text: strings.Repeat("x", 2000)}, "fwd=miss"},
		"warm":           {chatPath, ask("priced", "warm", `"temperature":0.1`), model.Turn{}, "fwd=bypass"},
		"no temperature": {chatPath, ask("priced", "no temperature"), model.Turn{}, "fwd=bypass"},
		"hosted":         {chatPath, ask("priced", "hosted", zero, hostedTools), model.Turn{}, "fwd=bypass"},
	} {
		script := s.model.On(name, c.turn)
		first, second := a.post(t, c.path, c.body), a.post(t, c.path, c.body)
		if second.header.Get("Cache-Status") != "scirouter; "+c.second || (script.Count() == 1) != (c.second == "hit") {
			t.Errorf("%s: %d model calls; %v", name, script.Count(), second)
		}
		if c.second != "hit" {
			continue
		}
		want := first.body
		if first.receipt().Exists() {
			want = strings.Replace(want, first.receipt().Raw, fmt.Sprintf(`{"request_id":%q,"cost_quota":0}`, second.header.Get("X-Request-Id")), 1)
		}
		if second.body != want || second.header.Get("Content-Type") != first.header.Get("Content-Type") {
			t.Errorf("%s: first %v\nthen %v", name, first, second)
		}
	}

	a, body := s.account(t, "1"), ask("priced", "who", zero)
	for i, c := range []struct {
		caller       account
		control      string
		status, cost int64
	}{
		{a, "no-store", 200, defaultCost},
		{a, "No-Cache, no-transform", 200, defaultCost},
		{a, "", 200, 0},
		{a, "no-cache", 200, defaultCost},
		{a.withKey(t, keyLimits{}), "", 200, 0},
		{a.withKey(t, keyLimits{models: []string{"flat"}}), "", 403, -1},
		{s.account(t, "1"), "no-store", 200, defaultCost},
		{s.account(t, "1"), "", 200, defaultCost},
	} {
		if r := c.caller.chat(t, body, "Cache-Control", c.control); int64(r.status) != c.status || r.cost() != c.cost {
			t.Errorf("step %d: %v", i, r)
		}
	}
	if u := a.usage(t); u.Balance != 1_000_000-3*defaultCost {
		t.Errorf("%+v, want 3 charges", u)
	}
}
