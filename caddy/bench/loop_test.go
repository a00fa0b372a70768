package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scirouter/scirouter/fixtures/model"
)

func BenchmarkHostedLoop(b *testing.B) {
	const tools, toolTime, loops = 4, 200 * time.Millisecond, 21
	pages := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/robots.txt" {
			time.Sleep(toolTime)
			_, _ = io.WriteString(w, "Hen egg-white lysozyme has 129 residues.")
		}
	}))
	defer pages.Close()
	var serial atomic.Int64
	newPage := func() string { return fmt.Sprint(pages.URL, "/", serial.Add(1)) } // so that none is cached

	script := model.New()
	script.OnFunc("", func(r model.Request) (turn model.Turn) {
		for r.Round == 0 && len(turn.Calls) < tools {
			turn.Calls = append(turn.Calls, model.Call{Name: "fetch_page", Arguments: `{"url":"` + newPage() + `"}`})
		}
		return turn
	})
	provider := httptest.NewServer(script)
	defer provider.Close()
	s := start(b, 1, allowAll+"provider loop {\nurl "+provider.URL+"/v1\n}\nmodel loop {\nprice 0.27 1.10\nupstream loop\n}\n")

	direct := func(url, body string) {
		resp, err := http.Post(url, "application/json", strings.NewReader(body))
		if err != nil {
			b.Error(err)
			return
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		_ = resp.Body.Close()
	}
	var through, alone []time.Duration
	for range loops {
		began := time.Now()
		reply := s.Do(b, "POST", "/v1/chat/completions", s.keys[0], chat("loop", `"tools":[{"type":"mcp","server_label":"scirouter"}],`))
		through = append(through, time.Since(began))
		if strings.Count(reply.Body, `"status":"done"`) != tools {
			b.Fatalf("the loop failed: %s", reply.Body)
		}

		began = time.Now()
		direct(provider.URL+"/v1/chat/completions", chat("loop", ""))
		var group sync.WaitGroup
		for range tools {
			group.Go(func() { direct(newPage(), "") })
		}
		group.Wait()
		direct(provider.URL+"/v1/chat/completions", chat("loop", ""))
		alone = append(alone, time.Since(began))
	}
	slices.Sort(through)
	slices.Sort(alone)
	fmt.Printf("\nHosted loop with %d tools of %s, median of %d\n  %s through SciRouter, %s for the upstreams alone: ratio %.3f\n", tools, toolTime, loops,
		median(through).Round(10*time.Microsecond), median(alone).Round(10*time.Microsecond), median(through).Seconds()/median(alone).Seconds())
}
