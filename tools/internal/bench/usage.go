package bench

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// The names of the processes that are not a single service.
const (
	// loadProcess holds the publishers, the receivers and any forwarders.
	loadProcess = "load"
	// devProcess holds all five services, unless they run as processes of their own.
	devProcess      = "dev"
	postgresProcess = "postgres"
	redisProcess    = "redis"
	relayProcess    = "relay"
)

const memoryPoll = 250 * time.Millisecond

// Usage is what each process used, by name.
type Usage map[string]Used

// Used is one process's share. Postgres's CPU time is that of all its processes, and its
// memory that of the largest, since most of it is buffers that they share.
type Used struct {
	CPUSeconds float64 `json:"cpu_seconds"`
	PeakMB     float64 `json:"peak_mb"`
}

// without adds up every process but those named.
func (u Usage) without(names ...string) (sum Used) {
	for name, used := range u {
		if !slices.Contains(names, name) {
			sum.CPUSeconds, sum.PeakMB = sum.CPUSeconds+used.CPUSeconds, sum.PeakMB+used.PeakMB
		}
	}
	return sum
}

func (u Usage) services() Used { return u.without(loadProcess, postgresProcess, redisProcess) }

// watchUsage reports what this process and the parent process and its descendants use while work runs.
// Processes that end meanwhile, such as Postgres's vacuum workers, are counted only on Linux.
func watchUsage(parentPID int, work func() error) (Usage, error) {
	names, err := findProcesses(parentPID)
	if err != nil {
		return nil, err
	}
	before := map[int32]float64{}
	for pid := range names {
		ended, _ := endedChildrenSeconds(pid)
		before[pid] = cpuSeconds(pid) + ended
	}

	usage, done := Usage{}, make(chan error, 1)
	go func() { done <- work() }()
	for working := true; working; {
		select {
		case err = <-done:
			working = false
		case <-time.After(memoryPoll):
		}
		for pid, name := range names {
			usage[name] = Used{PeakMB: max(usage[name].PeakMB, residentMB(pid))}
		}
	}

	newer, findErr := findProcesses(parentPID)
	maps.Copy(names, newer)
	_, countsEnded := endedChildrenSeconds(int32(os.Getpid()))
	for pid, name := range names {
		// A process that has ended comes out negative. That cancels the time from
		// before work began, which its parent has gained along with the rest.
		ended, _ := endedChildrenSeconds(pid)
		seconds := cpuSeconds(pid) + ended - before[pid]
		if !countsEnded {
			seconds = max(seconds, 0)
		}
		usage[name] = Used{CPUSeconds: usage[name].CPUSeconds + seconds, PeakMB: usage[name].PeakMB}
	}
	return usage, errors.Join(err, findErr)
}

func findProcesses(parentPID int) (map[int32]string, error) {
	names := map[int32]string{int32(os.Getpid()): loadProcess}
	if parentPID == 0 {
		return names, nil
	}
	if parentPID != os.Getpid() {
		names[int32(parentPID)] = devProcess
		own, err := (&process.Process{Pid: int32(os.Getpid())}).Children()
		if err != nil {
			return nil, fmt.Errorf("find the relay: %w", err)
		}
		for _, child := range own {
			if args, _ := child.CmdlineSlice(); len(args) == 2 && args[1] == relayProcess {
				names[child.Pid] = relayProcess
			}
		}
	}
	children, err := (&process.Process{Pid: int32(parentPID)}).Children()
	if err != nil {
		return nil, fmt.Errorf("find Postgres and Redis: %w", err)
	}
	for _, child := range children {
		args, err := child.CmdlineSlice()
		if err != nil || len(args) == 0 {
			return nil, errors.Join(fmt.Errorf("process %d has ended", child.Pid), err)
		}
		switch {
		case len(args) == 3 && args[1] == "serve":
			names[child.Pid] = args[2]
		case strings.Contains(args[0], "redis-server"):
			names[child.Pid] = redisProcess
		default:
			backends, err := child.Children()
			if err != nil {
				return nil, fmt.Errorf("find Postgres's backends: %w", err)
			}
			for _, p := range append(backends, child) {
				names[p.Pid] = postgresProcess
			}
		}
	}
	return names, nil
}

// residentMB is 0 for a process that has exited.
func residentMB(pid int32) float64 {
	memory, err := (&process.Process{Pid: pid}).MemoryInfo()
	if err != nil {
		return 0
	}
	return float64(memory.RSS) / 1e6
}
