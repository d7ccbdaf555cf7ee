//go:build !linux

package localstore

import "syscall"

// Only Linux can do this. Elsewhere the next start stops the leftover server.
func dieWithParent(*syscall.SysProcAttr) {}

// Only Linux has capabilities. Elsewhere the folder is reported as out of reach.
func allowPassingClosedFolders(*syscall.SysProcAttr) {}
