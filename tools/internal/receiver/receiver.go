// Package receiver serves webhooks on a loopback port of its own.
package receiver

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"time"
)

// maxBody leaves room for the largest event in any envelope.
const maxBody = 2 << 20

// Handler returns the status with which to answer a request. Calls run concurrently.
type Handler func(r *http.Request, body []byte) int

// Receiver has its URL before it has a handler, since a handler needs the
// secret that comes from registering the URL.
type Receiver struct {
	URL string

	listener net.Listener
	server   *http.Server
	served   chan error
}

// Listen binds a free port. Requests wait until Serve is called.
func Listen() (*Receiver, error) { return ListenAt("127.0.0.1:0") }

// ListenAt is Listen at a chosen address.
func ListenAt(address string) (*Receiver, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("start a receiver: %w", err)
	}
	return &Receiver{URL: "http://" + listener.Addr().String(), listener: listener}, nil
}

// ListenTLS is Listen for HTTPS, with Certificate.
func ListenTLS() (*Receiver, error) {
	r, err := Listen()
	if err != nil {
		return nil, err
	}
	r.URL = "https://" + r.listener.Addr().String()
	r.listener = tls.NewListener(r.listener, &tls.Config{Certificates: []tls.Certificate{Certificate()}})
	return r, nil
}

// Certificate is self-signed, for loopback. Its key is public, so only a throwaway Postrider may trust it.
func Certificate() tls.Certificate {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return server.TLS.Certificates[0]
}

// Serve answers requests in the background until Close.
func (r *Receiver) Serve(handle Handler) {
	r.server = &http.Server{
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxBody))
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			w.WriteHeader(handle(req, body))
		}),
	}
	r.served = make(chan error, 1)
	go func() { r.served <- r.server.Serve(r.listener) }()
}

// Close drops every connection and frees the port.
func (r *Receiver) Close() error {
	if r.server == nil {
		return r.listener.Close()
	}
	err := r.server.Close()
	if served := <-r.served; !errors.Is(served, http.ErrServerClosed) {
		return served
	}
	return err
}
