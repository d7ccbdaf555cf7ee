package service

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"github.com/caarlos0/env/v11"
	charset "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	envPrefix = "POSTRIDER_"
	// FileSuffix follows a secret setting's name in the variable that names a file with its value.
	FileSuffix = "_FILE"
	// maxSecretBytes stops the reading of a device, or of a large file that was named by mistake.
	maxSecretBytes = 64 << 10
)

// secretName tells secret settings by their names, so that a new one needs no entry in a list. A URL may hold a password.
var secretName = regexp.MustCompile(`_(KEYS?|TOKEN|URL)$`)

// ParseSettings fills a struct from POSTRIDER_* variables, the files of secrets that they name, and the defaults.
func ParseSettings[Settings any](variables map[string]string) (settings Settings, err error) {
	if variables, err = withSecretFiles[Settings](variables); err != nil {
		return settings, err
	}
	// A value that was read from a file, as a container's secret is, often has the file's last line end.
	for name, value := range variables {
		variables[name] = strings.TrimRight(value, "\r\n")
	}
	settings, err = env.ParseAsWithOptions[Settings](env.Options{Prefix: envPrefix, Environment: variables})
	// The library names the Go field, which means nothing to an operator.
	if bad, ok := errors.AsType[env.ParseError](err); ok {
		field, _ := reflect.TypeFor[Settings]().FieldByName(bad.Name)
		variable, _, _ := strings.Cut(field.Tag.Get("env"), ",")
		return settings, fmt.Errorf("%s%s: %w", envPrefix, variable, bad.Err)
	}
	return settings, err
}

// withSecretFiles returns a copy of the variables, with the secrets in place of the names of their files.
// It reads only those of Settings, since a process may be denied the files of the others.
func withSecretFiles[Settings any](variables map[string]string) (map[string]string, error) {
	fields, err := env.GetFieldParamsWithOptions(new(Settings), env.Options{Prefix: envPrefix})
	if err != nil {
		return nil, err
	}
	resolved := map[string]string{}
	maps.Copy(resolved, variables)
	for _, field := range fields {
		name, fileName := field.Key, field.Key+FileSuffix
		path := strings.TrimRight(resolved[fileName], "\r\n")
		if path == "" || !secretName.MatchString(name) {
			continue
		}
		if resolved[name] != "" {
			return nil, fmt.Errorf("%s and %s are both set; keep one", name, fileName)
		}
		if resolved[name], err = readSecret(path); err != nil {
			// The path is left out, since it may be the secret itself, put in the wrong variable.
			if failed, ok := errors.AsType[*fs.PathError](err); ok {
				err = fmt.Errorf("cannot be read: %w", failed.Err)
			}
			return nil, fmt.Errorf("%s names a file that %w", fileName, err)
		}
		delete(resolved, fileName)
	}
	return resolved, nil
}

// CheckKey refuses a key or a token that could never be recognised in a request.
func CheckKey(variable, key string) error {
	switch {
	case key != strings.TrimSpace(key):
		return fmt.Errorf("%s starts or ends with white space; remove it", variable)
	case strings.ContainsFunc(key, unicode.IsControl):
		return fmt.Errorf("%s has a line end or another control character; remove it", variable)
	default:
		return nil
	}
}

// readSecret refuses an empty file, which would silently turn off an optional setting such as the proxy.
func readSecret(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, charset.BOMOverride(transform.Nop)), maxSecretBytes+1))
	switch secret := strings.TrimSpace(string(text)); {
	case err != nil:
		return "", err
	case len(text) > maxSecretBytes:
		return "", fmt.Errorf("is over %d KiB", maxSecretBytes>>10)
	case secret == "":
		return "", errors.New("is empty")
	case strings.ContainsRune(secret, 0):
		return "", errors.New("is not text; save it as UTF-8")
	case strings.ContainsAny(secret, "\r\n"):
		return "", errors.New("has more than one line; it must hold the value alone")
	default:
		return secret, nil
	}
}
