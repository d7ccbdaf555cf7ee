//go:build !linux

package stack

import "syscall"

// childAttributes keep Ctrl-C from the child, so that its parent decides when it stops.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
