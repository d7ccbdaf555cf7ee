package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/shirou/gopsutil/v4/process"
)

// ticksPerSecond is USER_HZ, the unit of the times in /proc/PID/stat.
const ticksPerSecond = 100

// cpuSeconds returns a process's own CPU time, or 0 if it has exited. Linux gives nanoseconds for
// each living thread. The portable reading is in ticks of 10 ms, which is coarse for an idle process.
func cpuSeconds(pid int32) float64 {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // the pattern is valid
	var nanoseconds float64
	for _, path := range threads {
		stats, _ := os.ReadFile(path) // empty if the thread has ended
		nanoseconds += numberInField(stats, 0)
	}
	if nanoseconds > 0 {
		return nanoseconds / 1e9
	}
	times, err := (&process.Process{Pid: pid}).Times()
	if err != nil {
		return 0
	}
	return times.User + times.System
}

// endedChildrenSeconds returns the CPU time of the children that a process has waited for,
// such as Postgres's vacuum workers. Only Linux tells it, and in ticks.
func endedChildrenSeconds(pid int32) (seconds float64, known bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, false
	}
	// The positions of cutime and cstime after the command's name, which may contain spaces.
	const userField, systemField = 13, 14
	stat = stat[bytes.LastIndexByte(stat, ')')+1:]
	return (numberInField(stat, userField) + numberInField(stat, systemField)) / ticksPerSecond, true
}

// numberInField is 0 if the field is missing or is not a number.
func numberInField(line []byte, index int) float64 {
	fields := bytes.Fields(line)
	if index >= len(fields) {
		return 0
	}
	number, _ := strconv.ParseFloat(string(fields[index]), 64)
	return number
}
