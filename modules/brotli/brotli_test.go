package brotli

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

func sampleReply(items int) []byte {
	var reply bytes.Buffer
	for i := range items {
		fmt.Fprintf(&reply, `{"n":%d,"title":"钙钛矿 stability %x","url":"https://example.org/%d"},`, i, i*i*7919, i*31)
	}
	return reply.Bytes()
}

func TestFlushDeliversEverythingWrittenSoFar(t *testing.T) {
	for level := 1; level <= brotli.BestCompression; level++ {
		var wire bytes.Buffer
		encoder := Encoding{Level: level}.NewEncoder()
		encoder.Reset(&wire)
		var sent []byte
		for _, chunk := range []string{"data: one\n\n", "x", string(sampleReply(40))} {
			sent = append(sent, chunk...)
			if _, err := io.WriteString(encoder, chunk); err != nil {
				t.Fatal(err)
			}
			if err := encoder.Flush(); err != nil {
				t.Fatal(err)
			}
			got := make([]byte, len(sent))
			_, err := io.ReadFull(brotli.NewReader(bytes.NewReader(wire.Bytes())), got)
			if err != nil || !bytes.Equal(got, sent) {
				t.Fatalf("level %d: after a flush the reader has %q (%v), want %q", level, got, err, sent)
			}
		}
	}
}

func TestReusedWriterCarriesNothingOver(t *testing.T) {
	for _, level := range []int{1, defaultLevel, 6} {
		encoder := Encoding{Level: level}.NewEncoder()
		for _, items := range []int{9000, 3, 200} {
			// A caller who hangs up leaves the writer in mid-stream.
			encoder.Reset(io.Discard)
			if _, err := io.WriteString(encoder, "another caller's reply"); err != nil {
				t.Fatal(err)
			}

			var wire bytes.Buffer
			want := sampleReply(items)
			encoder.Reset(&wire)
			if _, err := encoder.Write(want); err != nil {
				t.Fatal(err)
			}
			if err := encoder.Close(); err != nil {
				t.Fatal(err)
			}
			got, err := io.ReadAll(brotli.NewReader(&wire))
			if err != nil || !bytes.Equal(got, want) {
				t.Fatalf("level %d, %d items: read %d bytes (%v), want %d", level, items, len(got), err, len(want))
			}
		}
	}
}

func TestCaddyfile(t *testing.T) {
	for _, tc := range []struct {
		input, problem string
		level          int
	}{
		{input: "br"},
		{input: "br 6", level: 6},
		{input: "br 0", problem: "use 1 to 11"},
		{input: "br 12", problem: "use 1 to 11"},
		{input: "br best", problem: "not a whole number"},
		{input: "br 4 5", problem: "wrong argument count"},
	} {
		var e Encoding
		err := e.UnmarshalCaddyfile(caddyfile.NewTestDispenser(tc.input))
		if (err == nil) != (tc.problem == "") || err != nil && !strings.Contains(err.Error(), tc.problem) || e.Level != tc.level {
			t.Errorf("%q: level %d, error %v; want %d, %q", tc.input, e.Level, err, tc.level, tc.problem)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, level := range []int{1, 2, defaultLevel, 5} {
		for _, items := range []int{25, 500} {
			reply := sampleReply(items)
			b.Run(fmt.Sprintf("level=%d/bytes=%d", level, len(reply)), func(b *testing.B) {
				encoder := Encoding{Level: level}.NewEncoder()
				var wire bytes.Buffer
				b.SetBytes(int64(len(reply)))
				b.ReportAllocs()
				for b.Loop() {
					wire.Reset()
					encoder.Reset(&wire)
					_, _ = encoder.Write(reply)
					_ = encoder.Close()
				}
				b.ReportMetric(float64(wire.Len()), "compressed-bytes")
			})
		}
	}
}
