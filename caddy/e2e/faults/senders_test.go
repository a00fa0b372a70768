package faults

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/traffic"
)

// bodyLimits has each route that reads a body, with a size that is over its limit.
var bodyLimits = map[string]int{
	traffic.Path: 33 << 20, "/mcp": 2 << 20, "/catalog/mcp": 2 << 20, "/catalog/v1/any.endpoint": 2 << 20,
	"/oauth/token": 1 << 20, "/oauth/register": 1 << 20, "/console/sign-in": 2 << 20,
}

func (s *site) dial(t *testing.T) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.Port))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	return conn
}

// begin sends a request's head, with framing as its last header.
func (s *site) begin(t *testing.T, path, key, framing string) net.Conn {
	t.Helper()
	conn, kind := s.dial(t), "application/json"
	if path == "/oauth/token" || path == "/console/sign-in" {
		kind = "application/x-www-form-urlencoded"
	}
	_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost:%d\r\nAuthorization: Bearer %s\r\nContent-Type: %s\r\n%s\r\n\r\n", path, s.Port, key, kind, framing)
	must(t, err)
	return conn
}

// repeat sends text until the connection ends.
func repeat(conn net.Conn, text string, pause time.Duration) {
	for ; ; time.Sleep(pause) {
		if _, err := io.WriteString(conn, text); err != nil {
			return
		}
	}
}

func status(t *testing.T, conn net.Conn) int {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	_ = conn.Close()
	_ = resp.Body.Close()
	return resp.StatusCode
}

func TestSlowAndOversizedRequests(t *testing.T) {
	// Only the times are shortened. The least rate is the shipped one.
	s := start(t, gateway.Options{Edit: gateway.Replace(t, "read_body_idle 1m", "read_header 5s\nread_body_idle 5s")})
	load := traffic.Start(t, s.customer, s.Gateway)

	head := s.dial(t)
	_, err := io.WriteString(head, "POST /mcp HTTP/1.1\r\nX-Slow: ")
	must(t, err)
	go repeat(head, "x", 200*time.Millisecond)
	trickles := map[string]net.Conn{}
	for path := range bodyLimits {
		trickles[path] = s.begin(t, path, s.Key, "Content-Length: 10000")
		go repeat(trickles[path], " ", 200*time.Millisecond)
	}
	load.Await(t, 20, traffic.Served)
	for path, conn := range trickles {
		if got := status(t, conn); got != http.StatusRequestTimeout && got != http.StatusBadRequest {
			t.Errorf("a trickle to %s: HTTP %d", path, got)
		}
	}
	if _, err := io.ReadAll(head); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a head that never ends was not cut off")
	}

	piece := strings.Repeat(" ", 1<<16)
	for path, size := range bodyLimits {
		for framing, text := range map[string]string{fmt.Sprint("Content-Length: ", size): piece, "Transfer-Encoding: chunked": "10000\r\n" + piece + "\r\n"} {
			conn := s.begin(t, path, s.Key, framing)
			go repeat(conn, text, 0)
			// The catalogue has one code for all faulty parameters.
			if got := status(t, conn); got != http.StatusRequestEntityTooLarge && (got != http.StatusBadRequest || !strings.HasPrefix(path, "/catalog/v1/")) {
				t.Errorf("%s with %s: HTTP %d", path, framing, got)
			}
		}
	}
	load.Await(t, 20, traffic.Served)
	load.Stop()
	load.WantOnly(t, traffic.Served)
}

// Each kind of upload here announces more, in all, than its share of the memory budget holds.
func TestStalledUploadsLeaveMemoryForOthers(t *testing.T) {
	s := start(t, gateway.Options{Edit: gateway.Replace(t, "read_body_idle 1m", "read_body_idle 10m")})
	for range 420 {
		s.begin(t, traffic.Path, s.Key, "Content-Length: 260000")
	}
	other := s.Customer(t, "other", "1")
	part := strings.Repeat(" ", 3<<20)
	for range 12 {
		go func(conn net.Conn) { _, _ = io.WriteString(conn, part) }(s.begin(t, traffic.Path, other, "Content-Length: 30000000"))
	}
	time.Sleep(2 * time.Second) // for them to take what they can
	for _, size := range []int{10, 200 << 10, 1 << 20, 20 << 20} {
		traffic.Call(s.Gateway, s.customer, strings.Repeat("x", size)).Want(t, http.StatusOK, traffic.Served)
	}
}

// Together these users offer 2 GB, and each upload stops just short of its end.
func TestManyStalledSendersInBoundedMemory(t *testing.T) {
	const users, uploads, size = 8, 9, 30_000_000
	s := start(t, gateway.Options{Binary: gateway.PlainBinary(t), Edit: gateway.Replace(t, "read_body_idle 1m 16384", "read_body_idle 5s")})
	part := []byte(strings.Repeat(" ", size-1))
	var conns []net.Conn
	for user := range users {
		key := s.Customer(t, fmt.Sprint("sender", user), "1")
		for range uploads {
			conn := s.begin(t, traffic.Path, key, fmt.Sprint("Content-Length: ", size))
			conns = append(conns, conn)
			go func() { _, _ = conn.Write(part) }()
		}
	}
	load := traffic.Start(t, s.customer, s.Gateway)
	for _, conn := range conns {
		if got := status(t, conn); got != http.StatusRequestTimeout && got != http.StatusServiceUnavailable {
			t.Errorf("a stalled upload: HTTP %d", got)
		}
	}
	load.Stop()
	load.WantOnly(t, traffic.Served)
	peak := s.PeakMemory(t)
	if t.Logf("peak: %d MB", peak); peak >= 1000 {
		t.Errorf("the gateway grew to %d MB", peak)
	}
}
