package outbound

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/andybalholm/brotli"
	"golang.org/x/sync/semaphore"
)

var (
	// ErrTooLarge reports a body that is over its limit once unpacked.
	ErrTooLarge = errors.New("the reply is over the size limit")

	// ErrEncoding reports a Content-Encoding that was not asked for.
	ErrEncoding = errors.New("the reply has an unsupported Content-Encoding")

	errBadLocation = errors.New("the redirect's Location is not a URL")
)

// ReadBody reads and closes the body of a reply from one of this package's
// clients. The limit counts unpacked bytes.
func ReadBody(resp *http.Response, limit int64) ([]byte, error) {
	defer func() { _ = resp.Body.Close() }()
	if resp.ContentLength > limit {
		return nil, ErrTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, ErrTooLarge
	}
	return data, nil
}

// decodingTransport asks for gzip and br, and unpacks one layer of either.
type decodingTransport struct {
	next    http.RoundTripper
	windows *semaphore.Weighted // the memory of its br decoders
}

// windowMemory is what one client's br decoders may hold together. A reply of
// a few bytes can ask for a window of 16 MiB.
const windowMemory = 128 << 20

func (t decodingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("Accept-Encoding") == "" && req.Header.Get("Range") == "" {
		req = req.Clone(req.Context())
		req.Header.Set("Accept-Encoding", "gzip, br")
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	// net/http would quote a broken Location, which may repeat our query.
	if _, err := url.Parse(resp.Header.Get("Location")); err != nil && resp.StatusCode/100 == 3 {
		_ = resp.Body.Close()
		return nil, errBadLocation
	}
	switch encoding := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity", "none", "utf-8": // the last two are common server mistakes
	default:
		resp.Body = &decodedBody{ctx: req.Context(), packed: resp.Body, encoding: encoding, windows: t.windows}
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
		resp.ContentLength, resp.Uncompressed = -1, true
	}
	return resp, nil
}

// decodedBody starts its decoder at the first Read, so that a reply's status
// is available before its body arrives.
type decodedBody struct {
	ctx      context.Context
	windows  *semaphore.Weighted
	window   atomic.Int64 // how much of windows it holds
	packed   io.ReadCloser
	encoding string
	decoder  io.Reader
}

func (b *decodedBody) Read(p []byte) (int, error) {
	if b.decoder == nil {
		switch b.encoding {
		case "gzip", "x-gzip":
			decoder, err := gzip.NewReader(b.packed)
			if err != nil {
				return 0, err
			}
			b.decoder = decoder
		case "br":
			packed := bufio.NewReader(b.packed)
			header, err := packed.Peek(1)
			if err != nil {
				return 0, err
			}
			window := brotliWindow(header[0])
			if err := b.windows.Acquire(b.ctx, window); err != nil {
				return 0, err
			}
			b.window.Store(window)
			b.decoder = brotli.NewReader(packed)
		default:
			return 0, ErrEncoding
		}
	}
	return b.decoder.Read(p)
}

func (b *decodedBody) Close() error {
	b.windows.Release(b.window.Swap(0))
	return b.packed.Close()
}

// brotliWindow reads the window size from a stream's first byte (RFC 7932,
// section 9.1). Sizes below 128 KiB are rounded up.
func brotliWindow(first byte) int64 {
	if first&1 == 0 {
		return 1 << 17
	}
	return 1 << (17 + first>>1&7)
}
