package localstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/postrider-dev/postrider/internal/loop"
)

// ErrInUse means that a living program already runs a server from the folder.
var ErrInUse = errors.New("folder is in use by another running program")

const (
	// ownerGrace covers an owner that was killed a moment ago and is still exiting.
	ownerGrace   = time.Second
	logTailBytes = 2048
)

// folder is the exclusive right to run one kind of server from a directory.
//
// Two file locks tell a live owner from a leftover server. Only the owner holds
// NAME.lock. The server and its children inherit the lock on NAME.pid, so a
// recorded pid is trusted only while one of them is alive.
type folder struct {
	dir   string
	name  string
	owner *os.File
}

func claimFolder(ctx context.Context, dir, name string) (*folder, error) {
	if dir == "" {
		return nil, errors.New("no folder given")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	f := &folder{dir: dir, name: name}
	if f.owner, err = os.OpenFile(f.file("lock"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if err = awaitLock(ctx, f.owner, ownerGrace); err == nil {
		err = f.stopOrphan(ctx)
	}
	if err != nil {
		f.release()
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return f, nil
}

func (f *folder) release() { unlockAndClose(f.owner) }

func (f *folder) file(extension string) string {
	return filepath.Join(f.dir, f.name+"."+extension)
}

// stopOrphan ends whatever a killed owner left running.
func (f *folder) stopOrphan(ctx context.Context) error {
	pidFile, err := os.OpenFile(f.file("pid"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer unlockAndClose(pidFile)
	if err := awaitLock(ctx, pidFile, 0); !errors.Is(err, ErrInUse) {
		return err
	}
	var pid int
	if _, err := fmt.Fscan(pidFile, &pid); err == nil && pid > 1 {
		signalStop(pid)
	}
	if err := awaitLock(ctx, pidFile, stopTimeout); err != nil {
		return fmt.Errorf("wait for the leftover %s (pid %d) to stop: %w", f.name, pid, err)
	}
	return nil
}

// lockPIDFile returns an empty, locked pid file for a child to inherit.
func (f *folder) lockPIDFile() (*os.File, error) {
	// A new file, because the last child's lock can outlive it by a moment.
	if err := os.RemoveAll(f.file("pid")); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(f.file("pid"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := tryLock(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// logTail returns the end of the server's log, or why it cannot be read.
func (f *folder) logTail() string {
	log, err := os.Open(f.file("log"))
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	_, _ = log.Seek(-logTailBytes, io.SeekEnd) // a shorter log stays at its start
	tail, err := io.ReadAll(log)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(tail))
}

func tryLock(file *os.File) error {
	return os.NewSyscallError("flock", syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB))
}

// awaitLock returns ErrInUse if the file stays locked for longer than timeout.
func awaitLock(ctx context.Context, file *os.File, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for {
		if err := tryLock(file); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if !time.Now().Before(deadline) {
			return ErrInUse
		}
		if !loop.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

// unlockAndClose unlocks first, since a fork under way elsewhere in this
// program shares the descriptor and would keep the lock past Close.
func unlockAndClose(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	_ = file.Close()
}
