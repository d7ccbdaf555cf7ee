package localstore

import "syscall"

func setParentDeathSignal(attr *syscall.SysProcAttr) { attr.Pdeathsig = stopSignal }

// childDirPath leads a child to the folder through the descriptor that
// startProcess hands it, so it needs no right to enter the folders above.
func childDirPath(*folder) string { return "/proc/self/fd/3" }
