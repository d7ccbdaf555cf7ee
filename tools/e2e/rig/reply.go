package rig

import (
	"net/http"
	"sync"
)

// Reply is how a receiver answers one request. The body has been read already.
type Reply func(http.ResponseWriter, *http.Request)

// Status answers with a status and no body.
func Status(status int) Reply {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

// With adds a header to the reply.
func (r Reply) With(name, value string) Reply {
	return func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set(name, value)
		r(w, req)
	}
}

// Hang never answers.
func Hang(_ http.ResponseWriter, req *http.Request) {
	<-req.Context().Done()
	panic(http.ErrAbortHandler)
}

// Drop closes the connection without answering.
func Drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Gate returns a reply that holds every request until open is called, and then answers 200.
func Gate() (reply Reply, open func()) {
	opened := make(chan struct{})
	reply = func(w http.ResponseWriter, req *http.Request) {
		select {
		case <-opened:
		case <-req.Context().Done():
			Drop(w, req)
		}
	}
	return reply, sync.OnceFunc(func() { close(opened) })
}
