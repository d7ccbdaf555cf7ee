package stack

import "syscall"

// childAttributes keep Ctrl-C from the child, so that its parent decides when
// it stops, and stop it if the parent is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
