package wellknown

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/scirouter/scirouter/modules/app"
)

const (
	// Anyone may ask, so the database is asked at most this often.
	healthInterval = time.Second
	healthTimeout  = 2 * time.Second
)

// health tells a load balancer whether this node can reach its database.
type health struct {
	app *app.App

	mu      sync.Mutex
	checked time.Time
	healthy bool
}

func (h *health) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !readOnly(w, r, http.Header{"Content-Type": {typeJSON}, "Cache-Control": {"no-store"}}) {
		return
	}
	status, body := http.StatusOK, `{"status":"ok"}`
	if !h.isHealthy(r.Context()) {
		status, body = http.StatusServiceUnavailable, `{"status":"store_unavailable"}`
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func (h *health) isHealthy(ctx context.Context) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.checked) >= healthInterval {
		// Others get this answer too, so one who hangs up must not spoil it.
		h.healthy = h.ping(context.WithoutCancel(ctx)) == nil
		h.checked = time.Now()
	}
	return h.healthy
}

func (h *health) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	release, err := h.app.Hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	var one int
	return h.app.DB().QueryRow(ctx, "SELECT 1").Scan(&one)
}
