package dev

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const keysFile = "keys.json"

// keys are what a data folder keeps from one start to the next.
type keys struct {
	stack.Secrets
	// APIKey is the default workspace's, and is empty until that exists.
	APIKey string `json:"api_key"`
}

// loadKeys makes and saves a new folder's keys, before anything is encrypted with them.
func loadKeys(dir string) (keys, error) {
	var k keys
	err := readPrivate(filepath.Join(dir, keysFile), &k)
	if !errors.Is(err, fs.ErrNotExist) {
		return k, err
	}
	if _, used := os.Stat(InfoPath(dir)); used == nil {
		return keys{}, fmt.Errorf("the keys to the data are lost; restore the file, or delete the folder to start afresh: %w", err)
	}
	k.Secrets = stack.NewSecrets()
	return k, k.save(dir)
}

func (k keys) save(dir string) error { return writePrivate(filepath.Join(dir, keysFile), k) }
