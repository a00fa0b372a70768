package outbound

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/andybalholm/brotli"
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
type decodingTransport struct{ next http.RoundTripper }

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
		resp.Body = &decodedBody{packed: resp.Body, encoding: encoding}
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
		resp.ContentLength, resp.Uncompressed = -1, true
	}
	return resp, nil
}

// decodedBody starts its decoder at the first Read, so that a reply's status
// is available before its body arrives.
type decodedBody struct {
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
			b.decoder = brotli.NewReader(b.packed)
		default:
			return 0, ErrEncoding
		}
	}
	return b.decoder.Read(p)
}

func (b *decodedBody) Close() error { return b.packed.Close() }
