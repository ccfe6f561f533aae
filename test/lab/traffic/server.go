// Package traffic sends, answers and records packets inside network namespaces.
//
// A server tells each client the source that it sees, as a line of text. Over TCP that line comes
// first, and then whatever the client sends is echoed. Over UDP and ICMP it precedes each echo.
package traffic

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/net/icmp"

	"github.com/outflow-io/outflow/test/lab/netns"
)

// A server answers on TCP and UDP from Port to LastPort. On HTTPPort it gives the source to curl.
const (
	Port     = 7000
	LastPort = 7003
	HTTPPort = 80
)

// Server answers probes.
type Server struct {
	mu      sync.Mutex
	sockets map[io.Closer]bool // nil once closed
}

// Serve starts a server on some addresses of a namespace.
func Serve(ns netns.Namespace, addrs ...netip.Addr) (*Server, error) {
	s := &Server{sockets: map[io.Closer]bool{}}
	err := ns.Do(func() error {
		var errs []error
		for _, addr := range addrs {
			errs = append(errs, s.serveICMP(addr), s.serveHTTP(netip.AddrPortFrom(addr, HTTPPort)))
			for port := uint16(LastPort); port >= Port; port-- {
				errs = append(errs, s.serveUDP(netip.AddrPortFrom(addr, port)), s.serveTCP(netip.AddrPortFrom(addr, port)))
			}
		}
		return errors.Join(errs...)
	})
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("serve in %s: %w", ns, err)
	}
	return s, nil
}

// Close stops the server and ends its connections.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for socket := range s.sockets {
		_ = socket.Close()
	}
	s.sockets = nil
}

// handle runs serve in the background. The socket is closed when serve returns or the server stops.
func (s *Server) handle(socket io.Closer, serve func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sockets == nil {
		_ = socket.Close()
		return
	}
	s.sockets[socket] = true
	go func() {
		defer socket.Close()
		serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sockets, socket)
	}()
}

func (s *Server) serveTCP(at netip.AddrPort) error {
	listener, err := net.Listen("tcp", at.String())
	if err != nil {
		return err
	}
	s.handle(listener, func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.handle(conn, func() {
				_, _ = fmt.Fprintln(conn, conn.RemoteAddr())
				// Hiding the type keeps io.Copy from taking a pipe for each connection.
				_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
			})
		}
	})
	return nil
}

func (s *Server) serveHTTP(at netip.AddrPort) error {
	listener, err := net.Listen("tcp", at.String())
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		source, _, _ := net.SplitHostPort(r.RemoteAddr)
		_, _ = fmt.Fprintln(w, source)
	})}
	s.handle(server, func() { _ = server.Serve(listener) })
	return nil
}

func (s *Server) serveUDP(at netip.AddrPort) error {
	conn, err := net.ListenPacket("udp", at.String())
	if err != nil {
		return err
	}
	s.answer(conn, func(request []byte, from net.Addr) []byte { return fmt.Appendf(nil, "%s\n%s", from, request) })
	return nil
}

// serveICMP answers a probe's echo request a second time, after the kernel. Other pings are left alone.
func (s *Server) serveICMP(at netip.Addr) error {
	version := icmpFor(at)
	conn, err := net.ListenPacket(version.network, at.String())
	if err != nil {
		return err
	}
	s.answer(conn, func(request []byte, from net.Addr) []byte {
		echo := parseEcho(request, version.request)
		if echo == nil || !bytes.HasPrefix(echo.Data, []byte(probePrefix)) {
			return nil
		}
		echo.Data = fmt.Appendf(nil, "%s\n%s", net.JoinHostPort(from.String(), "0"), echo.Data)
		reply, _ := (&icmp.Message{Type: version.reply, Body: echo}).Marshal(nil)
		return reply
	})
	return nil
}

func (s *Server) answer(conn net.PacketConn, replyTo func(request []byte, from net.Addr) []byte) {
	s.handle(conn, func() {
		buffer := make([]byte, maxPacket)
		for {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			if reply := replyTo(buffer[:n], from); reply != nil {
				_, _ = conn.WriteTo(reply, from) // the client sees the loss
			}
		}
	})
}
