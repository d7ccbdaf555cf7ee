//go:build linux

package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/postrider-dev/postrider/gateway"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// Replica is one service's process. It keeps its address and its log from one run to the next.
type Replica struct {
	Service, Name, Address string
	// Binary is what the next Start runs.
	Binary string
	// Overrides are variables, as NAME=value, that replace the fleet's from the next Start on.
	Overrides []string

	port, metricsPort       Port
	metricsAddress, logFile string
	settings                []string
	cmd                     *exec.Cmd
	pid                     atomic.Int32
}

// Start starts the process, and does not wait for it to be ready.
func (r *Replica) Start() error {
	log, err := os.OpenFile(r.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	addresses := []string{"POSTRIDER_LISTEN=" + r.Address, "POSTRIDER_METRICS_LISTEN=" + r.metricsAddress}
	r.cmd = stack.Command(r.Binary, slices.Concat(addresses, r.settings, r.Overrides), "serve", r.Service)
	r.cmd.Stderr = log
	if err := r.cmd.Start(); err != nil {
		return err
	}
	r.pid.Store(int32(r.cmd.Process.Pid))
	return nil
}

// PID is that of the latest run. Any goroutine may call it.
func (r *Replica) PID() int32 { return r.pid.Load() }

// Signal sends a signal to the process.
func (r *Replica) Signal(signal os.Signal) error { return r.cmd.Process.Signal(signal) }

// Kill is kill -9. It fails if the process had ended by itself.
func (r *Replica) Kill() error {
	if err := r.cmd.Process.Kill(); err != nil {
		return err
	}
	err := r.cmd.Wait()
	if !r.cmd.ProcessState.Sys().(syscall.WaitStatus).Signaled() {
		return errors.Join(fmt.Errorf("%s had ended by itself; its log ends: %s", r.Name, r.logTail()), err)
	}
	return nil
}

// Stop sends SIGTERM, and fails unless the process exits with status 0.
func (r *Replica) Stop() error {
	if err := errors.Join(r.cmd.Process.Signal(syscall.SIGTERM), r.cmd.Wait()); err != nil {
		return fmt.Errorf("stop %s: %w; its log ends: %s", r.Name, err, r.logTail())
	}
	return nil
}

// Log returns what every run has logged.
func (r *Replica) Log() (string, error) {
	log, err := os.ReadFile(r.logFile)
	return string(log), err
}

func (r *Replica) logTail() string {
	log, _ := r.Log() // it only adds to an error
	return log[max(len(log)-500, 0):]
}

// Probe runs the health check.
func (r *Replica) Probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	probe := service.ProbeGRPC
	if r.Service == stack.Gateway {
		probe = gateway.Probe
	}
	if err := probe(ctx, r.Address, service.TLS{}); err != nil {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	return nil
}

// AwaitListening returns once the process has got as far as handling signals, whatever the state of the stores.
func (r *Replica) AwaitListening() error {
	var err error
	for range 600 {
		var conn net.Conn
		if conn, err = net.Dial("tcp", r.Address); err == nil {
			return conn.Close()
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("%s does not listen: %w", r.Name, err)
}

// Counter adds up the samples of a counter in /metrics whose labels contain label.
func (r *Replica) Counter(name, label string) (sum float64, err error) {
	client := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	answer, err := client.Get("http://" + r.metricsAddress + "/metrics")
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, name+"{") && strings.Contains(line, label) {
			words := strings.Fields(line)
			value, err := strconv.ParseFloat(words[len(words)-1], 64)
			if err != nil {
				return 0, err
			}
			sum += value
		}
	}
	return sum, nil
}
