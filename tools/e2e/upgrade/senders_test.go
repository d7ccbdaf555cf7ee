//go:build linux

package upgrade

import (
	"fmt"
	"net/http"
	"sync"

	"github.com/shirou/gopsutil/v4/net"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
)

// senders tells which dispatcher sent a request. No header says so, but the kernel knows who owns the socket.
type senders struct {
	dispatchers []*fleet.Replica

	mu sync.Mutex
	// owners has the process id of each connection that was open at the last look.
	owners map[string]int32
}

// of returns the sender's process id, or 0 if the connection has closed already.
func (s *senders) of(r *http.Request) int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	connection := fmt.Sprint(r.RemoteAddr, " ", r.Host)
	if s.owners[connection] == 0 {
		s.owners = map[string]int32{}
		for _, dispatcher := range s.dispatchers {
			pid := dispatcher.PID()
			open, _ := net.ConnectionsPidWithoutUids("tcp4", pid) // it may be restarting
			for _, c := range open {
				s.owners[fmt.Sprintf("%s:%d %s:%d", c.Laddr.IP, c.Laddr.Port, c.Raddr.IP, c.Raddr.Port)] = pid
			}
		}
	}
	return s.owners[connection]
}
