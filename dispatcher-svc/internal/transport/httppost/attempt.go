package httppost

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
)

// attempt records how far a request got, which net/http's errors do not say. It is the
// request's context, so that the dialer can find it.
type attempt struct {
	context.Context
	trace httptrace.ClientTrace

	// connected is set once the request has a connection, and so may have been written.
	connected atomic.Bool
	// status settles the attempt even if the headers after it are endless, malformed or cut off.
	status atomic.Int32

	// head is the start of the answer. Only the connection's reader touches it.
	head    [len("HTTP/1.1 200 ")]byte
	headLen int
}

type attemptKey struct{}

func newAttempt(ctx context.Context) *attempt {
	a := &attempt{Context: ctx}
	a.trace.GotConn = func(info httptrace.GotConnInfo) {
		a.connected.Store(true)
		info.Conn.(*watchedConn).waiting.Store(a)
	}
	return a
}

func (a *attempt) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// watchedConn shows the first bytes of each answer to the attempt that waits for it.
type watchedConn struct {
	net.Conn
	waiting atomic.Pointer[attempt]
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if a := c.waiting.Load(); a != nil {
		a.headLen += copy(a.head[a.headLen:], p[:n])
		if a.headLen == len(a.head) {
			a.status.Store(finalStatus(a.head[:]))
			c.waiting.CompareAndSwap(a, nil)
		}
	}
	return n, err
}

// finalStatus reads the start of a status line. It is 0 for a 1xx answer and for anything but HTTP.
func finalStatus(head []byte) int32 {
	const at = len("HTTP/1.1 ")
	if !bytes.HasPrefix(head, []byte("HTTP/1.")) || head[at-1] != ' ' || head[at+3] > ' ' {
		return 0
	}
	status, err := strconv.Atoi(string(head[at : at+3]))
	if err != nil || status < http.StatusOK {
		return 0
	}
	return int32(status)
}
