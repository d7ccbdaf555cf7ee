package localstore

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMissingServerSaysHowToInstallIt(t *testing.T) {
	t.Parallel()
	for command, absent := range map[string]software{
		"sudo apt-get install postgresql": postgresSoftware,
		"brew install redis":              redisSoftware,
	} {
		absent.programs = []string{"postrider-no-such-program"}
		_, err := absent.locate(0)
		require.ErrorIs(t, err, ErrNotInstalled)
		require.ErrorContains(t, err, command)
	}
}

func TestVersionThatWroteTheDataBeatsTheNewest(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	for _, version := range []string{"9", "15", "17"} {
		bin := filepath.Join(root, version, "bin")
		require.NoError(t, os.MkdirAll(bin, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(bin, "postrider-server"), nil, 0o755))
	}
	server := software{programs: []string{"postrider-server"}, offPath: []string{filepath.Join(root, "*", "bin")}}

	for major, want := range map[int]string{0: "17", 15: "15", 16: "17"} {
		bin, err := server.locate(major)
		require.NoError(t, err)
		require.Equal(t, filepath.Join(root, want, "bin"), bin)
	}
}
