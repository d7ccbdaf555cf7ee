package localstore

import "syscall"

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = stopSignal }

// pathPastClosedParents leads a child to the folder through the descriptor that
// startProcess hands it, so it needs no right to enter the folders above.
func pathPastClosedParents(*folder) string { return "/proc/self/fd/3" }
