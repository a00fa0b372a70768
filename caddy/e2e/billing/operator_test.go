package billing

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/shop"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

func commands(t *testing.T, s *site) {
	a := s.account(t, "")
	for _, c := range []struct {
		args    []string
		says    string
		refused bool
	}{
		{[]string{"credit", a.name, "12.5", "--ref", "order-1"}, `12\.5 +12\.5 +USD`, false},
		{[]string{"credit", a.name, "１２．５", "--ref", "order-1"}, `credited before +12\.5`, false},
		{[]string{"credit", a.name, "13", "--ref", "order-1"}, "another user or amount", true},
		{[]string{"credit", a.name, "--", "-2.5"}, `-2\.5 +10 `, false},
		{[]string{"credit", a.name, "1,5"}, "not an amount", true},
		{[]string{"credit", "nobody", "1"}, "nobody", true},
		{[]string{"usage", "--by", "week"}, "day, model or endpoint", true},
		{[]string{"usage", "--since", "yesterday"}, "not a date", true},
	} {
		output, err := s.Try(t, c.args...)
		if (err != nil) != c.refused || !regexp.MustCompile(c.says).MatchString(fmt.Sprint(output, err)) {
			t.Errorf("%q: %s%v", c.args, output, err)
		}
	}
	a.chat(t, ask("priced", "hello"))
	a.chat(t, ask("flat", "hello"))
	a.post(t, "/v1/embeddings", `{"model":"priced","input":"hello"}`)
	want := `(?s)flat +/v1/chat/completions +1 +10 +0 +5 +0\.0005\n.*priced +/v1/embeddings +1 +10 +0 +0 +0\.00001\ntotal +3 .*Balance: 9\.99947 USD`
	if table := s.Command(t, "usage", "--user", a.name, "--by", "model,endpoint"); !regexp.MustCompile(want).MatchString(table) {
		t.Errorf("usage printed:\n%s", table)
	}
	var u usage
	if s.JSON(t, &u, "usage", "--user", a.name); u != (usage{Requests: 3, Input: 30, Output: 10, Cost: 530, Balance: 9_999_470}) {
		t.Errorf("%+v", u)
	}
}

func TestMistakesInSettingsAreNamed(t *testing.T) {
	for says, options := range map[string]gateway.Options{
		"log_retention takes a duration": {Extra: "billing {\nlog_retention 90\n}"},
		"1s or more":                     {Extra: "billing {\nhold_lifetime 5ms\n}"},
		"meter has no settings":          {Edit: gateway.Replace(t, "\tmeter\n", "\tmeter {\nprice 1 2\n}\n")},
		"ttl takes a duration":           {Edit: gateway.Replace(t, "\tresponse_cache\n", "\tresponse_cache {\nttl soon\n}\n")},
		"at most 144 MiB":                {Edit: gateway.Replace(t, "\tidempotency\n", "\tidempotency {\nmax_reply 1GiB\n}\n")},
	} {
		if output, err := gateway.New(t, options).Cmd(t, "validate").CombinedOutput(); err == nil || !bytes.Contains(output, []byte(says)) {
			t.Errorf("want a refusal with %q, got %v: %s", says, err, output)
		}
	}
}

func otherChains(t *testing.T, s *site) {
	a, body := s.account(t, "1"), ask("priced", "stock", `"max_tokens":7`)
	if r := a.post(t, "/unguarded"+chatPath, body); r.code() != "misconfigured" {
		t.Errorf("meter with no api_key: %v", r)
	}
	s.model.On("stock fails", model.Turn{Status: http.StatusBadRequest})
	a.post(t, "/stock"+chatPath, ask("priced", "stock fails"))
	a.post(t, "/stock"+chatPath, body)
	if u, want := a.settled(t, 2), int64(len(body)+3)/4+2*7; u.Cost != want {
		t.Errorf("before a stock reverse_proxy: %+v, want an estimate of %d", u, want)
	}
}

func TestLogMetricsRetentionAndAudit(t *testing.T) {
	const words = "zebrafish"
	vendor := httptest.NewServer(shop.New())
	defer vendor.Close()
	api, err := shop.Caddyfile("shop", t.TempDir(), vendor.URL)
	if err != nil {
		t.Fatal(err)
	}
	s := start(t, api)
	a := s.account(t, "1")
	s.Secret(words)
	s.Do(t, http.MethodGet, "/catalog/v1/shop/reagents/get?id=7", a.key, "")
	search := model.Turn{Calls: []model.Call{{Name: "web_search", Arguments: `{"query":"` + words + `"}`}}, Usage: &model.Usage{Input: 30, Cached: 20, Output: 1}}
	s.model.On(words, search, model.Turn{Text: words, NoUsage: true})
	s.model.On("down", model.Turn{Status: http.StatusInternalServerError})
	loop := a.chat(t, ask("priced", words, hostedTools))
	for range 2 {
		a.chat(t, ask("flat", "hello", `"temperature":0`))
	}
	a.chat(t, ask("flat", "down"))
	s.owner().chat(t, ask("made-up-name", "hello"))
	before := a.usage(t)

	db := s.openStore(t)
	var rows string
	if err := db.QueryRowContext(t.Context(), `SELECT group_concat(concat_ws(' ', tag, round, name, upstream, status, estimated, cost > 0), '; ' ORDER BY round, kind)
		FROM request_log WHERE request_id = ?`, loop.header.Get("X-Request-Id")).Scan(&rows); err != nil {
		t.Fatal(err)
	}
	if want := "v1_tool_round 0 priced default done 0 1; v1_tool_round 0 web_search done 0 0; v1_tool_round 1 priced default done 1 1"; strings.Join(strings.Fields(rows), " ") != want {
		t.Errorf("the loop's rows: %s", rows)
	}
	files, _ := filepath.Glob(s.storePath() + "*")
	for _, file := range files {
		if data, err := os.ReadFile(file); err != nil || bytes.Contains(data, []byte(words)) {
			t.Errorf("%s holds the conversation (%v)", file, err)
		}
	}

	s.Options.Extra = settings + "billing {\nlog_retention 1s\n}"
	s.checkMetrics(t, `upstream_up{model="flat",position="1",provider="default"} 0`, `upstream_up{model="priced",position="1",provider="default"} 1`)
	if err := s.Reload(t); err != nil {
		t.Fatal(err)
	}
	s.checkMetrics(t,
		`model_requests_total{endpoint="chat",model="priced",outcome="done"} 2`,
		`model_requests_total{endpoint="chat",model="flat",outcome="upstream_error"} 1`,
		`model_requests_total{endpoint="chat",model="*",outcome="done"} 1`,
		`tokens_total{kind="cached",model="priced"} 20`, `estimated_charges_total{model="priced"} 1`,
		`cost_quota_total{model="flat"} 500`, fmt.Sprint(`cost_quota_total{model="priced"} `, loop.cost()),
		`time_to_first_token_seconds_count{model="flat"} 1`, `loop_rounds_sum{model="priced"} 2`,
		`tool_calls_total{outcome="done",tool="web_search"} 1`, `cache_lookups_total{cache="response",result="hit"} 1`,
		`cache_lookups_total{cache="fetched",result="miss"} 1`, `catalog_cost_quota_total{capability="shop.reagents.get"} 2000`)

	testenv.Eventually(t, "the log is trimmed", func() bool {
		var left int
		return db.QueryRowContext(t.Context(), `SELECT COUNT(*) FROM request_log`).Scan(&left) == nil && left == 0
	})
	if after, books := a.usage(t), s.audit(t); after != before || books.Charges != 4 {
		t.Errorf("usage was %+v, and after trimming is %+v, with %+v", before, after, books)
	}

	if _, err := db.ExecContext(t.Context(), `UPDATE balances SET balance = balance + 1`); err != nil {
		t.Fatal(err)
	}
	if output, err := s.Try(t, "audit"); err == nil || !strings.Contains(output, "balance of ") {
		t.Errorf("audit of a damaged balance: %s%v", output, err)
	}
}

func (s *site) openStore(t *testing.T) *sql.DB {
	db, err := sql.Open("sqlite", fmt.Sprintf("file:%s?mode=rw&_pragma=busy_timeout(%d)", s.storePath(), time.Minute.Milliseconds()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func (s *site) checkMetrics(t *testing.T, lines ...string) {
	t.Helper()
	response, err := http.Get("http://" + s.Admin + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	page, _ := io.ReadAll(response.Body)
	for _, line := range lines {
		if !bytes.Contains(page, []byte("\nscirouter_"+line+"\n")) {
			t.Errorf("the metrics lack %s", line)
		}
	}
	if bytes.Contains(page, []byte("made-up-name")) {
		t.Error("a caller's text became a label")
	}
}

// The store is made to refuse charges while calls are in flight, as a full disk does.
func TestStoreRefusesWrites(t *testing.T) {
	s := start(t, "billing {\ncommit_wait 1s\n}")
	a, db, goOn := s.account(t, "1"), s.openStore(t), make(chan struct{})
	exec := func(statement string) {
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	exec(`CREATE TRIGGER broken BEFORE INSERT ON ledger_entries BEGIN SELECT RAISE(FAIL, 'the disk is full'); END`)
	script := s.model.On("in flight", model.Turn{Hold: goOn, Text: "Unpaid."})
	call := func(i int) reply {
		var header []string
		if i >= 2 {
			header = []string{idempotencyKey, fmt.Sprint(i)}
		}
		return a.post(t, "/small"+chatPath, ask("priced", "in flight", streamed(i%2 == 1)), header...)
	}
	together(5, func(i int) {
		if i == 4 {
			defer close(goOn)
			testenv.Eventually(t, "four calls are in flight", func() bool { return script.Count() == 4 })
		} else if r := call(i); !strings.Contains(r.body, "charge_pending") || strings.Contains(r.body, "[DONE]") || r.cost() > 0 ||
			i%2 == 0 && (r.status != http.StatusServiceUnavailable || strings.Contains(r.body, "Unpaid.")) {
			t.Errorf("call %d: %v", i, r)
		}
	})
	testenv.Eventually(t, "the log names the cause", func() bool { return strings.Contains(s.Logs(), "the disk is full") })
	if r := a.chat(t, ask("priced", "in flight")); r.status != http.StatusServiceUnavailable || script.Count() != 4 {
		t.Errorf("a new call: %v", r)
	}
	if r := call(2); r.status != http.StatusConflict {
		t.Errorf("a repeat while its charge waits: %v", r)
	}

	// The waiting charges also outlast a reload.
	s.Options.Extra = settings
	if err := s.Reload(t); err != nil {
		t.Fatal(err)
	}
	exec(`DROP TRIGGER broken`)
	a.settled(t, 4)
	for i := 2; i < 4; i++ {
		call(i).want(t, http.StatusOK, defaultCost)
	}
	a.chat(t, ask("priced", "hello")).want(t, http.StatusOK, defaultCost)
	if u := a.usage(t); u.Balance != 1_000_000-5*defaultCost || script.Count() != 4 {
		t.Errorf("%+v after %d model calls, want 5 charges", u, script.Count())
	}
}
