// Package billing drives the built binary to show that its money is right.
package billing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

const (
	defaultCost  = model.DefaultInput + 2*model.DefaultOutput // of a plain call of the model "priced"
	holdLifetime = time.Second
	maxInFlight  = 20
	storedBytes  = 100_000
)

var settings = fmt.Sprintf(`
billing {
	hold_lifetime %v
	calls_in_flight %d
	stored_replies %d
}
tool fetch_page {
	allow_network 127.0.0.0/8
}
model priced {
	price 1 2
	upstream default
}
model flat {
	price 0 100
	upstream default
}
model digits {
	price 1 1000000 1000
	upstream default
}
model free {
	price 0 0
	upstream default
}
`, holdLifetime, maxInFlight, storedBytes)

const otherRoutes = `
	handle /small/* {
		api_key
		idempotency {
			wait 100ms
			max_reply 1000
		}
		response_cache {
			max_reply 1000
		}
		meter
		model_proxy {
			usage_wait 100ms
		}
	}
	handle /stock/* {
		api_key
		meter
		reverse_proxy %s
	}
	handle /unguarded/* {
		meter
		respond "served"
	}
	handle /v1/* {`

// scenarios leave the process running and have accounts of their own, so they share a gateway.
type scenarios map[string]func(*testing.T, *site)

// onEveryStore are those in which the store plays a part of its own.
var onEveryStore = scenarios{
	"burst": burst, "hanging up": hangingUp, "long stream": longStream, "output limits": outputLimits,
	"calls in flight": callsInFlight, "idempotency rules": idempotencyRules, "idempotency limits": idempotencyLimits,
	"idempotent run outlives its caller": idempotentRunOutlivesItsCaller,
}

func TestOnSQLite(t *testing.T) {
	all := scenarios{
		"provider failures": providerFailures, "later round fails": laterRoundFails, "recordings": recordings,
		"official SDKs": officialSDKs, "other chains": otherChains, "response cache": responseCache, "commands": commands,
	}
	maps.Copy(all, onEveryStore)
	all.run(t, start(t))
}

func TestOnPostgres(t *testing.T) {
	onEveryStore.run(t, start(t, "store postgres "+testenv.Postgres(t).URL))
}

func (all scenarios) run(t *testing.T, s *site) {
	t.Run("calls", func(t *testing.T) {
		for name, test := range all {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, s)
			})
		}
	})
	if books := s.audit(t); books.Holds != 0 {
		t.Errorf("after all calls: %+v", books)
	}
}

// site is a gateway in front of a scripted provider.
type site struct {
	*gateway.Gateway
	model *model.Server
	users atomic.Int64
}

func start(t *testing.T, extra ...string) *site {
	s := &site{model: model.New()}
	provider := httptest.NewServer(s.model)
	t.Cleanup(provider.Close)
	s.Gateway = gateway.Start(t, gateway.Options{
		Upstream: provider.URL + "/v1", Extra: settings + strings.Join(extra, "\n"),
		Edit: gateway.Replace(t, "\thandle /v1/* {", fmt.Sprintf(otherRoutes, provider.URL)),
	})
	return s
}

func (s *site) storePath() string { return filepath.Join(s.Dir, "caddy", "scirouter", "scirouter.db") }

// admin calls what the command of that name calls, without a process for each call.
func (s *site) admin(t *testing.T, action string, in map[string]any, out any) {
	t.Helper()
	body, _ := json.Marshal(in)
	response, err := http.Post("http://"+s.Admin+"/scirouter/"+action, "application/json", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, _ = io.ReadAll(response.Body); response.StatusCode != http.StatusOK || json.Unmarshal(body, out) != nil {
		t.Fatalf("%s: %s", action, body)
	}
}

func (s *site) owner() account { return account{s, "owner", s.Key} }

// account makes a user with that much credit, if any.
func (s *site) account(t *testing.T, credit string) account {
	t.Helper()
	a := account{site: s, name: fmt.Sprint("user", s.users.Add(1))}
	s.admin(t, "user/create", map[string]any{"name": a.name}, new(any))
	if credit != "" {
		s.admin(t, "credit", map[string]any{"user": a.name, "amount": credit}, new(any))
	}
	return a.withKey(t, keyLimits{})
}

type keyLimits struct {
	cap    string
	models []string
}

// withKey returns the account with a new key.
func (a account) withKey(t *testing.T, limits keyLimits) account {
	t.Helper()
	var key gateway.Key
	a.site.admin(t, "key/create", map[string]any{"user": a.name, "cap": limits.cap, "models": limits.models}, &key)
	a.site.Secret(key.Key)
	a.key = key.Key
	return a
}

type books struct{ Charges, Holds int }

// audit fails the test unless the command finds the books right.
func (s *site) audit(t *testing.T) (b books) {
	t.Helper()
	s.JSON(t, &b, "audit")
	return b
}
