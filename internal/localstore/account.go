package localstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// account is who Postgres runs as, since it refuses to run as root.
type account struct {
	credential *syscall.Credential // nil for the current user
	dir        string              // the account's path to the folder
}

func chooseAccount(f *folder) (account, error) {
	if os.Geteuid() != 0 {
		return account{dir: f.dir}, nil
	}
	credential, err := unprivilegedUser(f.file("data"))
	if err != nil {
		return account{}, err
	}
	// Passing through our own folder reveals nothing: every file in it is private.
	info, err := os.Stat(f.dir)
	if err != nil {
		return account{}, err
	}
	if err := os.Chmod(f.dir, info.Mode()|0o011); err != nil {
		return account{}, err
	}
	return account{credential: credential, dir: childDirPath(f)}, nil
}

// path returns the account's path to an entry of the folder.
func (a account) path(entry string) string { return filepath.Join(a.dir, filepath.Base(entry)) }

// unprivilegedUser prefers the owner of existing data, so that one run under
// sudo does not take it from them.
func unprivilegedUser(data string) (*syscall.Credential, error) {
	if info, err := os.Stat(data); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
		}
	}
	u, err := user.Lookup("postgres")
	if err != nil {
		u, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, fmt.Errorf("root cannot run Postgres, and there is no user postgres or nobody: %w", err)
	}
	uid, uidErr := strconv.Atoi(u.Uid)
	gid, gidErr := strconv.Atoi(u.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (a account) command(path string, args ...string) *exec.Cmd {
	cmd := newCommand(path, args...)
	cmd.SysProcAttr.Credential = a.credential
	return cmd
}

// own gives the account a file or tree that belongs to root, such as a restored copy.
func (a account) own(root string) error {
	if a.credential == nil {
		return nil
	}
	info, err := os.Stat(root)
	if err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
		return err
	}
	var paths []string
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	// The root is chowned last, so an interrupted transfer is done again.
	for i := len(paths) - 1; i >= 0 && err == nil; i-- {
		err = os.Lchown(paths[i], int(a.credential.Uid), int(a.credential.Gid))
	}
	return err
}
