package bench

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

func BenchmarkOpenStreams(b *testing.B) {
	const streams = 5000
	s := start(b, 1, "")
	time.Sleep(2 * time.Second)
	idle := residentBytes(b, s.PID())
	for range streams {
		openStream(b, s)
	}
	time.Sleep(2 * time.Second)
	open := residentBytes(b, s.PID())
	fmt.Printf("\n%d open streams, from clients that send Accept-Encoding\n  %d MB resident when idle, %d MB with the streams: %d KB each\n",
		streams, idle/1e6, open/1e6, (open-idle)/streams/1000)
	s.Kill() // it would go on waiting for their usage
}

// openStream returns when the first chunk has arrived, and leaves the stream open.
func openStream(b *testing.B, s *subject) {
	req, err := http.NewRequestWithContext(b.Context(), "POST", s.URL+"/v1/chat/completions", strings.NewReader(chat("open", `"stream":true,`)))
	if err != nil {
		b.Fatal(err)
	}
	req.Header = http.Header{"Authorization": {"Bearer " + s.keys[0]}, "Content-Type": {"application/json"}, "Accept-Encoding": {"gzip, deflate, br, zstd"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = resp.Body.Close() })
	if line, err := bufio.NewReader(resp.Body).ReadString('\n'); !strings.Contains(line, " word") {
		b.Fatalf("status %d, first line %q: %v", resp.StatusCode, line, err)
	}
}
