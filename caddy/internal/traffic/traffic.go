// Package traffic keeps gateways busy with paid model calls while a test does
// them harm, and then compares the books with what the callers were told.
package traffic

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

const (
	// Model defines, in the scirouter block, the model that calls use.
	Model = "model flat {\nprice 0 100\nupstream default\n}\n"
	// Cost is the quota that one call holds and costs.
	Cost = 500
	// CallersPerNode is how many callers a Load has at each node. Half of them stream.
	CallersPerNode = 4
	// Path is where calls go.
	Path = "/v1/chat/completions"
)

// Outcomes of a call. A refusal's is its error code.
const (
	Served  = "served"
	NoReply = "no reply" // the connection ended before a status line
	Cut     = "cut"      // the reply began and did not end
)

// Body returns a chat request.
func Body(prompt string, stream bool) string {
	var streaming string
	if stream {
		streaming = `"stream":true,"stream_options":{"include_usage":true},`
	}
	return fmt.Sprintf(`{"model":"flat","max_tokens":5,%s"messages":[{"role":"user","content":%q}]}`, streaming, prompt)
}

// Result is how a call ended.
type Result struct {
	gateway.Reply
	Outcome string
	// RequestID and Told are the charge that the reply stated, if any.
	RequestID string
	Told      int64
}

// Call makes one call that is not streamed. headers are pairs of name and value.
func Call(g *gateway.Gateway, key, prompt string, headers ...string) Result {
	return judge(g.Send(http.MethodPost, Path, key, Body(prompt, false), headers...))
}

// Through makes one call over the client's own connections.
func Through(client *http.Client, g *gateway.Gateway, key, prompt string, stream bool) Result {
	return judge(g.SendWith(client, http.MethodPost, Path, key, Body(prompt, stream)))
}

func judge(reply gateway.Reply, err error) Result {
	r := Result{Reply: reply}
	for event := range strings.SplitSeq("\n"+reply.Body, "\ndata: ") {
		if receipt := gjson.Get(event, "scirouter"); receipt.Get("cost_quota").Int() > 0 {
			r.RequestID, r.Told = receipt.Get("request_id").Str, receipt.Get("cost_quota").Int()
		}
		if code := gjson.Get(event, "error.code").Str; code != "" {
			r.Outcome = code
		}
	}
	whole := gjson.Valid(reply.Body) || strings.HasSuffix(reply.Body, "data: [DONE]\n\n")
	switch {
	case reply.Status == 0:
		r.Outcome, r.Body = NoReply, err.Error()
	case r.Outcome != "":
	case err == nil && whole && reply.Status == http.StatusOK && r.Told == Cost:
		r.Outcome = Served
	default:
		r.Outcome = Cut
	}
	return r
}

// Want ends the test unless the call had that status and outcome.
func (r Result) Want(t testing.TB, status int, outcome string) Result {
	t.Helper()
	if r.Status != status || r.Outcome != outcome {
		t.Fatalf("want HTTP %d, %s; got HTTP %d, %s: %.1000s", status, outcome, r.Status, r.Outcome, r.Body)
	}
	return r
}

// Load is callers that call until they are stopped. Half keep their connection, and half open one for each call.
type Load struct {
	// Stop waits for the calls in flight.
	Stop func()

	mu       sync.Mutex
	told     map[string]int64
	counts   map[string]int
	examples map[string]string
}

// Start begins a load on the nodes, over HTTP/1.1.
func Start(t testing.TB, key string, nodes ...*gateway.Gateway) *Load {
	return StartOver(t, func() http.RoundTripper { return new(http.Transport) }, key, nodes...)
}

// StartOver is Start with a transport of the test's choice for each caller.
func StartOver(t testing.TB, newTransport func() http.RoundTripper, key string, nodes ...*gateway.Gateway) *Load {
	l := &Load{told: map[string]int64{}, counts: map[string]int{}, examples: map[string]string{}}
	var callers sync.WaitGroup
	stopped := make(chan struct{})
	for i := range CallersPerNode * len(nodes) {
		callers.Go(func() {
			client := &http.Client{Transport: newTransport()}
			defer client.CloseIdleConnections()
			for {
				l.record(Through(client, nodes[i/CallersPerNode], key, "load", i%2 == 1))
				if i%4 >= 2 {
					client.CloseIdleConnections()
				}
				select {
				case <-stopped:
					return
				case <-time.After(10 * time.Millisecond): // leaves the processor to other tests
				}
			}
		})
	}
	l.Stop = sync.OnceFunc(func() {
		close(stopped)
		callers.Wait()
	})
	t.Cleanup(l.Stop)
	return l
}

func (l *Load) record(r Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[r.Outcome]++
	l.examples[r.Outcome] = r.Body
	if r.Told > 0 {
		l.told[r.RequestID] += r.Told
	}
}

// Count returns how many calls had that outcome.
func (l *Load) Count(outcome string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[outcome]
}

// Await waits until n more calls have had that outcome.
func (l *Load) Await(t testing.TB, n int, outcome string) {
	t.Helper()
	n += l.Count(outcome)
	testenv.Eventually(t, "more calls end as: "+outcome, func() bool { return l.Count(outcome) >= n })
}

// WantOnly fails the test if a call had any other outcome.
func (l *Load) WantOnly(t testing.TB, outcomes ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	t.Logf("outcomes: %v", l.counts)
	for outcome, count := range l.counts {
		if !slices.Contains(outcomes, outcome) {
			t.Errorf("%d calls ended as %q, such as: %.1000s", count, outcome, l.examples[outcome])
		}
	}
}

// Told returns the charges that callers have been told so far, by request id.
func (l *Load) Told() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.told)
}
