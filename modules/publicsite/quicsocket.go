package publicsite

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

var (
	// Handshakes read quicSockets under a lock of Caddy's, so they must not wait for quicMu.
	quicSockets sync.Map   // caddy.NetworkAddress to *quicSocket
	quicMu      sync.Mutex // guards each socket's line, and quicClosing

	// quicClosing has the closed channel of each abandoned socket whose streams are finishing.
	quicClosing []chan struct{}

	// quicGrace ends with the grace period at exit. A reload never cuts a stream.
	quicGrace, endQUICGrace = context.WithCancel(context.Background())
)

// quicSocket serves HTTP/3 at one address for every configuration in turn. Caddy
// would send GOAWAY at each reload, even on a connection that a caller has just
// opened to repeat a request that the last GOAWAY refused.
type quicSocket struct {
	address  caddy.NetworkAddress
	listener http3.QUICListener
	line     []*quicPlace              // oldest first
	running  atomic.Pointer[quicPlace] // the first in line, or the last to have left

	inUse   context.Context // ends when the line is empty
	abandon context.CancelFunc
	closed  chan struct{}
}

// quicPlace is one configuration's place in a quicSocket's line.
type quicPlace struct {
	server *caddyhttp.Server
	tls    *tls.Config

	fresh  context.Context // when it ends, the connections that began under this configuration get GOAWAY
	expire context.CancelFunc
}

// serveQUIC puts the server in line at a UDP address, until it calls leave.
func serveQUIC(ctx caddy.Context, address caddy.NetworkAddress, server *caddyhttp.Server) (leave func(), err error) {
	quicMu.Lock()
	defer quicMu.Unlock()
	s := &quicSocket{address: address, closed: make(chan struct{})}
	if open, ok := quicSockets.Load(address); ok {
		s = open.(*quicSocket)
	} else {
		s.inUse, s.abandon = context.WithCancel(context.Background())
	}
	place := &quicPlace{server: server, tls: server.TLSConnPolicies.TLSConfig(ctx)}
	place.fresh, place.expire = context.WithCancel(s.inUse)
	if s.line = append(s.line, place); len(s.line) == 1 {
		s.running.Store(place)
		quicSockets.Store(address, s)
		if s.listener, err = address.ListenQUIC(ctx, 0, net.ListenConfig{}, runningTLS(address), nil, server.Allow0RTT); err != nil {
			quicSockets.Delete(address)
			return nil, fmt.Errorf("starting HTTP/3 QUIC listener: %w", err)
		}
		go s.accept()
	}
	return func() { s.leave(place) }, nil
}

// runningTLS looks the socket up at each handshake, because Caddy goes on using
// the first one's tls.Config if the address reopens while its streams are finishing.
func runningTLS(address caddy.NetworkAddress) *tls.Config {
	return &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if s, ok := quicSockets.Load(address); ok {
				return s.(*quicSocket).running.Load().tls.GetConfigForClient(hello)
			}
			return nil, net.ErrClosed
		},
		GetEncryptedClientHelloKeys: func(hello *tls.ClientHelloInfo) ([]tls.EncryptedClientHelloKey, error) {
			if s, ok := quicSockets.Load(address); ok {
				if keys := s.(*quicSocket).running.Load().tls.GetEncryptedClientHelloKeys; keys != nil {
					return keys(hello)
				}
			}
			return nil, nil
		},
	}
}

func (s *quicSocket) accept() {
	var connections sync.WaitGroup
	for {
		conn, err := s.listener.Accept(s.inUse)
		if err != nil {
			break
		}
		connections.Go(func() { s.serve(conn) })
	}
	connections.Wait()
	<-s.inUse.Done()
	_ = s.listener.Close() // the second call frees the socket

	quicMu.Lock()
	defer quicMu.Unlock()
	quicClosing = slices.DeleteFunc(quicClosing, func(other chan struct{}) bool { return other == s.closed })
	close(s.closed)
}

// serve gives the connection a server of its own, since GOAWAY goes to all of a server's connections.
func (s *quicSocket) serve(conn *quic.Conn) {
	place := s.running.Load()
	server := &http3.Server{Handler: s, MaxHeaderBytes: place.server.MaxHeaderBytes, IdleTimeout: time.Duration(place.server.IdleTimeout)}
	defer context.AfterFunc(place.fresh, func() { _ = server.Shutdown(quicGrace) })()
	_ = server.ServeQUICConn(conn) // how a caller left is of no interest
	_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
}

func (s *quicSocket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.running.Load().server.ServeHTTP(w, r)
}

// leave passes the socket to the next in line. If there is none, it closes once its streams have finished.
func (s *quicSocket) leave(place *quicPlace) {
	quicMu.Lock()
	defer quicMu.Unlock()
	s.line = slices.DeleteFunc(s.line, func(other *quicPlace) bool { return other == place })
	if len(s.line) == 0 {
		_ = s.listener.Close() // the first call only stops accepting
		quicSockets.Delete(s.address)
		quicClosing = append(quicClosing, s.closed)
		s.abandon()
		return
	}
	s.running.Store(s.line[0])
	// A connection keeps its handshake's configuration in memory, so a busy one may not stay for ever.
	if idle := time.Duration(place.server.IdleTimeout); idle > 0 {
		time.AfterFunc(idle, place.expire)
	}
}

// awaitQUIC gives HTTP/3 streams their grace period at exit. It must not wait for a
// socket in use: a reload that the exit overlaps runs it too, and Caddy stops the rest only afterwards.
func awaitQUIC(ctx context.Context) error {
	if !caddy.Exiting() {
		return nil
	}
	defer context.AfterFunc(ctx, endQUICGrace)()
	quicMu.Lock()
	closing := slices.Clone(quicClosing)
	quicMu.Unlock()
	for _, closed := range closing {
		<-closed
	}
	return context.Cause(quicGrace)
}
