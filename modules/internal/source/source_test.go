package source

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scirouter/scirouter/modules/internal/limit"
)

var testProfile = Profile{
	Name: "test", Title: "Test", Role: Database, Hosts: []string{"service.invalid"},
	Rate: limit.Rate{Count: 3, Window: time.Second}, Timeout: 30 * time.Second, CoolDown: time.Minute,
	TakesKey: true,
	Sign: func(req *http.Request, key, email string) {
		AddParam(req, "key", key)
		AddParam(req, "email", email)
	},
}

// node returns the service as one node sees it. Nothing reaches a network.
func node(t *testing.T, limiter limit.Limiter, profile Profile, settings Settings, answer roundTripFunc) *Service {
	t.Helper()
	set := NewSet(Config{
		Client: &http.Client{Transport: answer}, Limiter: limiter,
		Product: "SciRouter/1", Contact: "ops@example.org",
	})
	s, err := set.Add(profile, settings)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func response(status int, header ...string) *http.Response {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("{}"))}
	for i := 0; i < len(header); i += 2 {
		resp.Header.Set(header[i], header[i+1])
	}
	return resp
}

func ask(ctx context.Context, s *Service) error {
	return s.Fetch(ctx, Request{URL: "https://service.invalid/a%2Fb"}, func(r Reply) error { return r.Decode(new(struct{})) })
}

func TestTwoNodesKeepOneRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var arrivals []time.Time
		answer := func(*http.Request) (*http.Response, error) {
			mu.Lock()
			defer mu.Unlock()
			arrivals = append(arrivals, time.Now())
			return response(200), nil
		}
		limiter := limit.NewMemory()
		nodes := []*Service{node(t, limiter, testProfile, Settings{}, answer), node(t, limiter, testProfile, Settings{}, answer)}
		var refusedAtOnce atomic.Int64
		var wg sync.WaitGroup
		start := time.Now()
		for i := range 200 {
			wg.Go(func() {
				switch err := ask(t.Context(), nodes[i%2]); {
				case OutcomeOf(err) == Failed:
					t.Error(err)
				case err != nil && time.Since(start) == 0:
					refusedAtOnce.Add(1)
				}
			})
		}
		wg.Wait()
		slices.SortFunc(arrivals, time.Time.Compare)
		for i := 3; i < len(arrivals); i++ {
			if gap := arrivals[i].Sub(arrivals[i-3]); gap < time.Second {
				t.Fatalf("four requests within %v", gap)
			}
		}
		if len(arrivals) < 40 || refusedAtOnce.Load() < 100 {
			t.Errorf("%d were sent and %d refused at once; want the rate used for 15 s, and no hopeless wait", len(arrivals), refusedAtOnce.Load())
		}
	})
}

func TestBegunCallsFinishUnderLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		profile := testProfile
		profile.Steps = 3
		s := node(t, limit.NewMemory(), profile, Settings{}, func(*http.Request) (*http.Response, error) { return response(200), nil })
		var finished atomic.Int64
		var wg sync.WaitGroup
		for range 600 {
			time.Sleep(100 * time.Millisecond)
			wg.Go(func() {
				ctx, cancel := s.Begin(t.Context())
				defer cancel()
				for step := range 4 {
					if err := ask(ctx, s); err != nil {
						if step > 0 {
							t.Errorf("step %d of a begun call: %v", step, err)
						}
						return
					}
				}
				finished.Add(1)
			})
		}
		wg.Wait()
		if finished.Load() < 35 {
			t.Errorf("%d calls finished in a minute that has room for 40", finished.Load())
		}
	})
}

func TestConnectionsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		profile := testProfile
		profile.Rate.Count, profile.CountsConnections = 1, true
		var open atomic.Int64
		s := node(t, limit.NewMemory(), profile, Settings{}, func(*http.Request) (*http.Response, error) {
			if open.Add(1) > 1 {
				t.Error("two requests at once")
			}
			defer open.Add(-1)
			time.Sleep(4 * time.Second)
			return response(200), nil
		})
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				if err := ask(t.Context(), s); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	})
}

func TestThrottlingRestsEveryNode(t *testing.T) {
	for retryAfter, rest := range map[string]time.Duration{"": time.Minute, "120": 2 * time.Minute, "-5": time.Minute, "999999": time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			sent := 0
			answer := func(*http.Request) (*http.Response, error) {
				if sent++; sent == 1 {
					return response(429, "Retry-After", retryAfter), nil
				}
				return response(200), nil
			}
			limiter := limit.NewMemory()
			first, second := node(t, limiter, testProfile, Settings{}, answer), node(t, limiter, testProfile, Settings{}, answer)
			for _, s := range []*Service{first, second} {
				if e, ok := errors.AsType[*Error](ask(t.Context(), s)); !ok || OutcomeOf(e) != Throttled || e.RetryAfter != rest || sent != 1 {
					t.Fatalf("Retry-After %q: %v after %d requests, want a rest of %v after one", retryAfter, e, sent, rest)
				}
			}
			if h := first.Health(); h.Last != Throttled || time.Until(h.RestsUntil) != rest {
				t.Errorf("health is %+v", h)
			}
			time.Sleep(rest)
			if err := ask(t.Context(), second); err != nil {
				t.Errorf("after the rest: %v", err)
			}
		})
	}
}

func TestSilentServiceCostsItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := node(t, limit.NewMemory(), testProfile, Settings{Timeout: 7 * time.Second}, func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		})
		start := time.Now()
		if e, ok := errors.AsType[*Error](ask(t.Context(), s)); !ok || e.Reason != TimedOut || time.Since(start) != 7*time.Second {
			t.Errorf("got %v after %v", e, time.Since(start))
		}

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := ask(ctx, s); !errors.Is(err, context.Canceled) || s.Health().Failed != 1 {
			t.Errorf("a caller who left got %v, and failures are %d", err, s.Health().Failed)
		}
	})
}

func TestRequestIsAddressedAndSigned(t *testing.T) {
	settings := Settings{URL: "http://mirror.invalid:9000/base/", Key: "s3cret"}
	s := node(t, limit.NewMemory(), testProfile, settings, func(req *http.Request) (*http.Response, error) {
		if got, want := req.URL.String(), "http://mirror.invalid:9000/base/a%2Fb?key=s3cret&email=ops%40example.org"; got != want {
			t.Errorf("asked %s, want %s", got, want)
		}
		if got := req.UserAgent(); got != "SciRouter/1 (ops@example.org)" {
			t.Errorf("User-Agent is %q", got)
		}
		return nil, errors.New("no route for " + req.URL.String())
	})
	err := ask(t.Context(), s)
	if e, ok := errors.AsType[*Error](err); !ok || e.Reason != Unreachable || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v", err)
	}
}

func TestRedirectToAnotherHostIsNotFollowed(t *testing.T) {
	s := node(t, limit.NewMemory(), testProfile, Settings{}, func(req *http.Request) (*http.Response, error) {
		if req.URL.Host != "service.invalid" {
			t.Errorf("followed to %s", req.URL.Host)
		}
		return response(302, "Location", "https://elsewhere.invalid/"), nil
	})
	if err := ask(t.Context(), s); OutcomeOf(err) != Failed {
		t.Errorf("got %v", err)
	}
}

func TestDoSharesRateAndRest(t *testing.T) {
	s := node(t, limit.NewMemory(), testProfile, Settings{}, func(*http.Request) (*http.Response, error) { return response(429), nil })
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://service.invalid/", nil)
	resp, err := s.Do(req)
	if err != nil || resp.StatusCode != http.StatusTooManyRequests {
		t.Fatal(resp, err)
	}
	_ = resp.Body.Close()
	if e, ok := errors.AsType[*Error](ask(t.Context(), s)); !ok || e.Reason != Crowded {
		t.Errorf("after a 429 to Do, Fetch gave %v", e)
	}
}

func TestPlain(t *testing.T) {
	for markup, want := range map[string]string{
		"<jats:title>Abstract</jats:title><jats:sec><jats:title>Aim</jats:title><jats:p>H<jats:sub>2</jats:sub>O</jats:p></jats:sec>": "Aim H2O",
		`<span class="searchmatch">R&amp;D</span>` + "\n costs":                                                                       "R&D costs",
		"10<sup>-3</sup> M Ca<sup>2+</sup>":                                                                                           "10^-3 M Ca2+",
		"Li&lt;sub&gt;3&lt;/sub&gt;YCl":                                                                                               "Li3YCl",
		"p < 0.05, a<b and c>d, &lt;script&gt;":                                                                                       "p < 0.05, a<b and c>d, <script>",
	} {
		if got := Plain(markup); got != want {
			t.Errorf("Plain(%q) = %q, want %q", markup, got, want)
		}
	}
}
