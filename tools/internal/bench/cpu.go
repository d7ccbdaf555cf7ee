package bench

import (
	"fmt"
	"os"
	"strings"

	"github.com/shirou/gopsutil/v4/process"
)

// CPU is processor time in seconds, by who spent it.
type CPU struct {
	Services float64 `json:"services"`
	Postgres float64 `json:"postgres"`
	Redis    float64 `json:"redis"`
	// Load covers the publishers and the receiver.
	Load float64 `json:"load"`
}

// cpuReading is the time that each process has used so far.
type cpuReading map[int32]CPU

// readCPU reads this process, the dev process, and the servers under that.
func readCPU(devPID int) (cpuReading, error) {
	self, dev := &process.Process{Pid: int32(os.Getpid())}, &process.Process{Pid: int32(devPID)}
	reading := cpuReading{self.Pid: {Load: secondsUsed(self)}, dev.Pid: {Services: secondsUsed(dev)}}
	servers, err := dev.Children()
	if err != nil {
		return nil, fmt.Errorf("find Postgres and Redis: %w", err)
	}
	for _, server := range servers {
		name, err := server.Name()
		if err != nil {
			return nil, fmt.Errorf("name process %d: %w", server.Pid, err)
		}
		if !strings.HasPrefix(name, "postgres") {
			reading[server.Pid] = CPU{Redis: secondsUsed(server)}
			continue
		}
		backends, err := server.Children()
		if err != nil {
			return nil, fmt.Errorf("find Postgres's backends: %w", err)
		}
		for _, p := range append(backends, server) {
			reading[p.Pid] = CPU{Postgres: secondsUsed(p)}
		}
	}
	return reading, nil
}

// secondsUsed is 0 for a process that has just exited, as Postgres's workers do.
func secondsUsed(p *process.Process) float64 {
	times, err := p.Times()
	if err != nil {
		return 0
	}
	return times.User + times.System
}

// since leaves out the processes that exited in between.
func (r cpuReading) since(earlier cpuReading) CPU {
	var spent CPU
	for pid, now := range r {
		before := earlier[pid]
		spent.Services += max(now.Services-before.Services, 0)
		spent.Postgres += max(now.Postgres-before.Postgres, 0)
		spent.Redis += max(now.Redis-before.Redis, 0)
		spent.Load += max(now.Load-before.Load, 0)
	}
	return spent
}
