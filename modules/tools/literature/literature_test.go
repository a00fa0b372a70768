package literature

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scirouter/scirouter/fixtures/sources"
	"github.com/scirouter/scirouter/modules/internal/cache"
	"github.com/scirouter/scirouter/modules/internal/limit"
	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/internal/source/arxiv"
	"github.com/scirouter/scirouter/modules/internal/source/crossref"
	"github.com/scirouter/scirouter/modules/internal/source/europepmc"
	"github.com/scirouter/scirouter/modules/internal/source/semanticscholar"
	st "github.com/scirouter/scirouter/modules/internal/source/sourcetest"
	"github.com/scirouter/scirouter/modules/internal/toolhost"
	"github.com/scirouter/scirouter/modules/tools"
)

// slowNetwork answers from the stand-ins after three seconds, or never.
type slowNetwork struct{ silent []string }

func (n slowNetwork) RoundTrip(req *http.Request) (*http.Response, error) {
	if slices.Contains(n.silent, req.URL.Host) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	time.Sleep(3 * time.Second)
	reply := httptest.NewRecorder()
	sources.New().ServeHTTP(reply, httptest.NewRequest(req.Method, req.URL.String(), nil))
	return reply.Result(), nil
}

func TestSilentSourcesCostOneDeadline(t *testing.T) {
	for want, silent := range map[time.Duration][]string{3 * time.Second: nil, 15 * time.Second: {"crossref", "arxiv"}} {
		synctest.Test(t, func(t *testing.T) {
			set := source.NewSet(source.Config{Client: &http.Client{Transport: slowNetwork{silent}}, Limiter: limit.NewMemory()})
			for _, profile := range []source.Profile{crossref.Profile, semanticscholar.Profile, europepmc.Profile, arxiv.Profile} {
				_, err := set.Add(profile, source.Settings{URL: "http://" + profile.Name + "/" + profile.Name})
				st.Must(t, source.Found, err)
			}
			entries, err := cache.New(1 << 20)
			st.Must(t, source.Found, err)
			defer entries.Close()
			tool := new(Tool)
			st.Must(t, source.Found, tool.Setup(&tools.Env{Builtin: &toolhost.Host{Cache: entries, Sources: set}}))

			start := time.Now()
			result, err := tool.Call(t.Context(), &tools.Call{Args: json.RawMessage(`{"query":"seals","limit":5}`)})
			st.Must(t, source.Found, err)
			got := result.Structured.(fields)
			st.Equal(t, []any{time.Since(start), got.FailedSources, got.Items[0].DOI}, []any{want, silent, sources.PaperDOI})
		})
	}
}
