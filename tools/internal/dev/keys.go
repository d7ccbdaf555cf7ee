package dev

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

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
	if _, statErr := os.Stat(InfoPath(dir)); statErr == nil {
		return keys{}, fmt.Errorf("the keys to the data are lost; restore the file, or delete the folder to start afresh: %w", err)
	}
	k.Secrets = stack.NewSecrets()
	return k, k.save(dir)
}

func (k keys) save(dir string) error { return writePrivate(filepath.Join(dir, keysFile), k) }

// writePrivate replaces a JSON file atomically, readable only by its owner.
func writePrivate(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // does nothing after the rename
	if _, err := file.Write(append(text, '\n')); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func readPrivate(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
