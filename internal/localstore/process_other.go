//go:build !linux

package localstore

import "syscall"

// Only Linux can do this. Elsewhere the next start stops the leftover server.
func dieWithParent(*syscall.SysProcAttr) {}

// Only Linux has a way past them. Elsewhere Postgres reports that permission is denied.
func pathPastClosedParents(f *folder) string { return f.dir }
