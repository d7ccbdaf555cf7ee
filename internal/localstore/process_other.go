//go:build !linux

package localstore

import "syscall"

// Only Linux can do this. Elsewhere the next start stops the leftover server.
func setParentDeathSignal(*syscall.SysProcAttr) {}

// Only Linux can bypass unreadable parent folders. Elsewhere Postgres reports that permission is denied.
func childDirPath(f *folder) string { return f.dir }
