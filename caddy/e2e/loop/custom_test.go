package loop

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/fixtures/model"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

// customConfig has the loop before a stock reverse_proxy at /stock, and tight
// limits at /tight, whose provider never stops sending.
const customConfig = `{
	servers {
		timeouts {
			write_idle 1s
		}
	}
	scirouter {
		locale zh
		first_key {env.SCIROUTER_API_KEY}
		owner_password {env.SCIROUTER_OWNER_PASSWORD}
		outbound_proxy PROXY {
			direct 127.0.0.0/8
		}
		provider default {
			url MAIN/v1
		}
		provider endless {
			url ENDLESS
		}
		provider distant {
			url http://provider.invalid/v1
		}
		model priced {
			price 1 2
		}
		model endless {
			upstream endless
		}
		model distant {
			upstream distant
		}
		tool fetch_page {
			allow_network 127.0.0.1/32
		}
	}
}

{$SCIROUTER_URL} {
	bind 127.0.0.1
	handle_path /stock/* {
		api_key
		key_limit
		tool_loop
		reverse_proxy MAIN
	}
	handle /tight/* {
		api_key
		key_limit
		tool_loop fetch_page {
			max_duration 300ms
		}
		model_proxy {
			usage_wait 200ms
			max_reply 1MiB
		}
	}
	handle /unguarded/* {
		model_proxy
	}
}
`

// at returns the world as seen below a path.
func (w *world) at(prefix string) *world {
	below := *w
	below.prefix = prefix
	return &below
}

// endless sends the request's member "first" once, and "then" for ever.
func endless(open *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		open.Add(1)
		defer open.Add(-1)
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, err := io.WriteString(w, gjson.GetBytes(body, "first").Str)
		for piece := strings.Repeat(gjson.GetBytes(body, "then").Str, 100); err == nil; {
			_, err = io.WriteString(w, piece)
		}
	}
}

func TestCustomChains(t *testing.T) {
	w := newWorld(t)
	var sending atomic.Int64
	proxy := model.New() // a forward proxy gets plain HTTP requests whole
	config := strings.NewReplacer("MAIN", w.mainURL, "ENDLESS", serve(t, endless(&sending)), "PROXY", serve(t, proxy)).Replace(customConfig)
	w.Gateway = gateway.Start(t, gateway.Options{Edit: func(string) string { return config }})
	stock, tight := w.at("/stock"), w.at("/tight")
	const chunk = `data: {\"choices\":[{\"delta\":{\"content\":\"word \"}}]}\n\n`
	stopsSending := func(t *testing.T) {
		testenv.Eventually(t, "the provider is cut off", func() bool { return sending.Load() == 0 })
	}

	t.Run("three rounds before a stock reverse_proxy", func(t *testing.T) { threeRoundsWithGoSDK(0)(t, stock) })

	t.Run("a stock reverse_proxy gets no credential", func(t *testing.T) {
		script := w.main.On(t.Name(), calls(w.fetch("/article")), finalTurn)
		stock.chat(t, chatBody(t, "m", true, hosted), "Cookie", "a="+w.Key, "Accept-Encoding", "br").answered(t, finalText)
		for _, sent := range script.Requests() {
			equal(t, "the key is sent", strings.Contains(fmt.Sprint(sent.Header), w.Key), false)
		}
		stock.chat(t, chatBody(t, "m", false, `"seed":1`))
		equal(t, "a plain request", string(script.Requests()[2].Body), chatBody(t, "m", false, `"seed":1`))
	})

	t.Run("a cut reply from a stock reverse_proxy", func(t *testing.T) {
		w.main.On(t.Name(), model.Turn{Text: "Begun", Cut: true})
		stock.chat(t, chatBody(t, "m", true, hosted)).refused(t, http.StatusOK, "upstream_error")
		stock.chat(t, chatBody(t, "m", false, hosted)).refused(t, http.StatusBadGateway, "upstream_error")
	})

	t.Run("the loop's time", func(t *testing.T) {
		script := w.main.OnFunc(t.Name(), untilFinal(calls(w.fetch("/hang"))))
		r := tight.chat(t, chatBody(t, "priced", false, hosted))
		r.answered(t, finalText)
		equal(t, "statuses", r.statuses(), `["failed"]`)
		contains(t, "the result", script.Requests()[1].Get("messages.2.content").Str, "取消")
	})

	t.Run("an endless line", func(t *testing.T) {
		for _, tools := range []string{`"tools":[]`, hosted} {
			tight.chat(t, chatBody(t, "endless", false, tools, `"then":"xxxx"`)).refused(t, http.StatusBadGateway, "upstream_error")
			tight.chat(t, chatBody(t, "endless", true, tools, `"then":"data: x"`)).refused(t, http.StatusBadGateway, "upstream_error")
			r := tight.chat(t, chatBody(t, "endless", true, tools, `"first":"`+chunk+`"`, `"then":"data: x"`))
			r.refused(t, http.StatusOK, "upstream_error")
			contains(t, "the cause", r.body, "大小上限")
		}
		stopsSending(t)
	})

	t.Run("a reader that never reads", func(t *testing.T) {
		for _, tools := range []string{`"tools":[]`, hosted} {
			conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", w.Port))
			if err != nil {
				t.Fatal(err)
			}
			request, _ := http.NewRequest(http.MethodPost, w.URL+"/tight/v1/chat/completions", strings.NewReader(chatBody(t, "endless", true, tools, `"then":"`+chunk+`"`)))
			request.Header.Set("Authorization", "Bearer "+w.Key)
			if err := request.Write(conn); err != nil {
				t.Fatal(err)
			}
			readUntil(t, conn, "word")
			tight.chat(t, chatBody(t, "priced", true)).answered(t, model.DefaultText)
			stopsSending(t)
			_ = conn.Close()
		}
	})

	t.Run("providers are reached through outbound_proxy", func(t *testing.T) {
		tight.chat(t, chatBody(t, "distant", false)).answered(t, model.DefaultText)
		equal(t, "calls through the proxy", proxy.Count(), 1)
	})

	t.Run("an unknown model", func(t *testing.T) {
		tight.chat(t, chatBody(t, "other", false)).refused(t, http.StatusNotFound, "model_not_found")
	})

	t.Run("model_proxy never serves without api_key", func(t *testing.T) {
		w.at("/unguarded").chat(t, chatBody(t, "priced", false)).refused(t, http.StatusInternalServerError, "misconfigured")
	})
}
