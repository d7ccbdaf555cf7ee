package localstore_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/postrider-dev/postrider/internal/localstore"
)

const (
	// ownerDirVariable makes the test binary a program that owns both servers.
	ownerDirVariable = "LOCALSTORE_TEST_OWNER_DIR"
	ordinaryUser     = "ordinary-user"
	nobodyID         = 65534
)

func TestMain(m *testing.M) {
	dir := os.Getenv(ownerDirVariable)
	if dir == "" {
		goleak.VerifyTestMain(m)
	} else if err := ownServers(dir, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// ownServers prints the servers' URLs and runs them until its input ends.
func ownServers(dir, user string) error {
	if user == ordinaryUser && os.Geteuid() == 0 {
		err := errors.Join(os.Chown(dir, nobodyID, nobodyID),
			syscall.Setgroups(nil), syscall.Setgid(nobodyID), syscall.Setuid(nobodyID))
		if err != nil {
			return err
		}
	}
	postgres, err := localstore.StartPostgres(context.Background(), dir)
	if err != nil {
		return err
	}
	redis, err := localstore.StartRedis(context.Background(), dir)
	if err != nil {
		return errors.Join(err, postgres.Stop())
	}
	fmt.Println(postgres.URL, redis.URL)
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, redis.Stop(), postgres.Stop())
}

type owner struct {
	*exec.Cmd
	postgresURL, redisURL string
}

func startOwner(t *testing.T, dir, user string) owner {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	o := owner{Cmd: exec.Command(self, user)}
	o.Env = append(os.Environ(), ownerDirVariable+"="+dir)
	o.Stderr = t.Output()
	input, err := o.StdinPipe()
	require.NoError(t, err)
	output, err := o.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, o.Start())
	t.Cleanup(func() {
		if o.ProcessState == nil {
			require.NoError(t, errors.Join(input.Close(), o.Wait()))
		}
	})
	_, err = fmt.Fscan(output, &o.postgresURL, &o.redisURL)
	require.NoError(t, err)
	return o
}

func TestServersStartAgainAfterTheirOwnerIsKilled(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"current-user", ordinaryUser} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			// Another user could not enter the parent of t.TempDir, nor perhaps TMPDIR.
			dir, err := os.MkdirTemp("/tmp", "postrider-test-")
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })

			killed := startOwner(t, dir, user)
			commitRow(t, killed.postgresURL)
			require.NoError(t, killed.Process.Kill())
			require.ErrorContains(t, killed.Wait(), "killed")

			next := startOwner(t, dir, user)
			requireRow(t, next.postgresURL)
			require.NoError(t, pingRedis(t, next.redisURL))
		})
	}
}
