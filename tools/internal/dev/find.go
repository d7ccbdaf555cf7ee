package dev

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrNotRunning is Find's answer when there is no dev to talk to.
var ErrNotRunning = errors.New("no running postrider dev was found")

// Find returns the dev that runs in dir. Without one, it looks for DefaultDir here and in the folders above.
func Find(dir string) (Info, error) {
	if dir != "" {
		return running(dir)
	}
	here, err := os.Getwd()
	if err != nil {
		return Info{}, err
	}
	for ; ; here = filepath.Dir(here) {
		if info, err := running(filepath.Join(here, DefaultDir)); !errors.Is(err, ErrNotRunning) || here == filepath.Dir(here) {
			return info, err
		}
	}
}

func running(dir string) (Info, error) {
	info, err := ReadInfo(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && errors.Is(syscall.Kill(info.PID, 0), syscall.ESRCH) {
		return Info{}, ErrNotRunning
	}
	return info, err
}
