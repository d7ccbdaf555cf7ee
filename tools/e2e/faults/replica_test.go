//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/postrider-dev/postrider/gateway"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// replica is one service's process. It keeps its address and its log from one run to the next.
type replica struct {
	service, name, address, logFile string
	settings                        []string

	cmd *exec.Cmd
}

func (r *replica) start() error {
	log, err := os.OpenFile(r.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	r.cmd = stack.Command(binary, append([]string{serviceVariable + "=" + r.service, "POSTRIDER_LISTEN=" + r.address}, r.settings...))
	r.cmd.Stderr = log
	return r.cmd.Start()
}

// kill fails if the process had ended by itself.
func (r *replica) kill() error {
	if err := r.cmd.Process.Kill(); err != nil {
		return err
	}
	err := r.cmd.Wait()
	if !r.cmd.ProcessState.Sys().(syscall.WaitStatus).Signaled() {
		return errors.Join(fmt.Errorf("%s had ended by itself; its log ends: %s", r.name, r.lastWords()), err)
	}
	return nil
}

func (r *replica) stopGracefully() error {
	if err := errors.Join(r.cmd.Process.Signal(syscall.SIGTERM), r.cmd.Wait()); err != nil {
		return fmt.Errorf("stop %s: %w; its log ends: %s", r.name, err, r.lastWords())
	}
	return nil
}

func (r *replica) lastWords() []byte {
	log, _ := os.ReadFile(r.logFile) // it only adds to an error
	return log[max(len(log)-500, 0):]
}

func (r *replica) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	probe := service.ProbeGRPC
	if r.service == stack.Gateway {
		probe = gateway.Probe
	}
	if err := probe(ctx, r.address, service.TLS{}); err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	return nil
}

// awaitListening returns once the process has got as far as handling signals, whatever the state of the stores.
func (r *replica) awaitListening() error {
	var err error
	for range 600 {
		var conn net.Conn
		if conn, err = net.Dial("tcp", r.address); err == nil {
			return conn.Close()
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("%s does not listen: %w", r.name, err)
}
