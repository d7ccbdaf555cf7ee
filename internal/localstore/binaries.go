package localstore

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// ErrNotInstalled means that a server's binaries were not found. The error that
// wraps it says how to install them.
var ErrNotInstalled = errors.New("not installed")

// software says where a server's programs may be, and how to get them.
// scripts/install-missing.sh looks in the same places.
type software struct {
	name      string
	programs  []string
	offPath   []string // patterns of folders that packages leave out of PATH
	apt, brew string
}

var (
	postgresSoftware = software{
		name:     "Postgres",
		programs: []string{"postgres", "initdb"},
		offPath: []string{
			"/usr/lib/postgresql/*/bin",
			"/opt/homebrew/opt/postgresql*/bin",
			"/usr/local/opt/postgresql*/bin",
			"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
		},
		apt:  "postgresql",
		brew: "postgresql@17",
	}
	redisSoftware = software{
		name:     "Redis",
		programs: []string{"redis-server"},
		offPath: []string{
			"/opt/homebrew/opt/redis/bin",
			"/usr/local/opt/redis/bin",
			"/home/linuxbrew/.linuxbrew/opt/redis/bin",
		},
		apt:  "redis-server",
		brew: "redis",
	}
	digits = regexp.MustCompile(`\d+`)
)

// locate returns a folder that holds all the programs: the first on PATH, or
// else the newest version. One named for major, unless that is 0, beats both.
func (s software) locate(major int) (string, error) {
	var packaged []string
	for _, pattern := range s.offPath {
		matches, err := filepath.Glob(pattern)
		if err != nil {
			return "", err
		}
		packaged = append(packaged, matches...)
	}
	slices.SortStableFunc(packaged, func(a, b string) int { return cmp.Compare(majorVersion(b), majorVersion(a)) })

	found := slices.DeleteFunc(append(filepath.SplitList(os.Getenv("PATH")), packaged...), s.missingFrom)
	if len(found) == 0 {
		return "", fmt.Errorf("%s is %w: run `sudo apt-get install %s` (Debian, Ubuntu) or `brew install %s` (macOS)",
			s.name, ErrNotInstalled, s.apt, s.brew)
	}
	if i := slices.IndexFunc(found, func(dir string) bool { return major != 0 && majorVersion(dir) == major }); i >= 0 {
		return found[i], nil
	}
	return found[0], nil
}

func (s software) missingFrom(dir string) bool {
	return !filepath.IsAbs(dir) || slices.ContainsFunc(s.programs, func(program string) bool {
		_, err := exec.LookPath(filepath.Join(dir, program))
		return err != nil
	})
}

// majorVersion reads 15 from …/15/bin or …/postgresql@15/bin, and is 0 for a folder without a number.
func majorVersion(binDir string) int {
	major, _ := strconv.Atoi(digits.FindString(filepath.Base(filepath.Dir(binDir))))
	return major
}
