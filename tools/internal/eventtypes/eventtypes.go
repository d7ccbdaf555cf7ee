// Package eventtypes reads a folder of event types, and compares it with the catalogue.
package eventtypes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postrider-dev/postrider/internal/eventschema"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/request"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/jsonfile"
	"github.com/postrider-dev/postrider/tools/internal/terminal"
)

// File is one entry for the catalogue.
type File struct {
	Path  string
	Entry *postriderv1.PutEventTypeRequest
}

// Folder is what Read found.
type Folder struct {
	// Files are by the name of their type.
	Files map[string]File
	// Skipped has the paths that are not hidden, and are no .json file.
	Skipped []string
}

// Read checks every .json file under dir as the server would. Its error has a line for each file that is wrong.
func Read(dir string) (Folder, error) {
	if info, err := os.Stat(dir); err != nil {
		return Folder{}, err
	} else if !info.IsDir() {
		return Folder{}, fmt.Errorf("%s is a file; name the folder that holds it", terminal.Line(dir))
	}
	validator, err := request.NewValidator()
	if err != nil {
		return Folder{}, err
	}
	folder := Folder{Files: map[string]File{}}
	var mistakes []error
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, found fs.DirEntry, err error) error {
		file := File{Path: filepath.Join(dir, name)}
		switch hidden := name != "." && strings.HasPrefix(path.Base(name), "."); {
		case err != nil:
			return err
		case hidden && found.IsDir():
			return fs.SkipDir
		case hidden, found.IsDir():
			return nil
		case !strings.EqualFold(path.Ext(name), ".json"):
			folder.Skipped = append(folder.Skipped, name)
			return nil
		}
		if file.Entry, err = readEntry(file.Path); err == nil {
			err = nameAfterFile(file.Entry, name)
		}
		if err == nil {
			err = cmp.Or(validator.Check(file.Entry), eventschema.CheckEntry(file.Entry))
		}
		if other, taken := folder.Files[file.Entry.GetName()]; err == nil && taken {
			err = fmt.Errorf("%s describes %s too", other.Path, file.Entry.GetName())
		}
		if err != nil {
			mistakes = append(mistakes, errors.New(terminal.Line(file.Path+": "+err.Error())))
		} else {
			folder.Files[file.Entry.GetName()] = file
		}
		return nil
	})
	if err = errors.Join(append(mistakes, err)...); err == nil && len(folder.Files) == 0 {
		err = fmt.Errorf("%s has no .json file; write one for each type, such as order.paid.json", terminal.Line(dir))
	}
	return folder, err
}

// readEntry compacts the schema and the example, so that the file's line ends and indentation are no part of them.
func readEntry(path string) (entry *postriderv1.PutEventTypeRequest, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	for item, err := range jsonfile.Items(file, "event_types") {
		if err == nil && entry != nil {
			err = errors.New("is a second entry; give each type a file of its own")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", item.Line, err)
		}
		entry = &postriderv1.PutEventTypeRequest{}
		if err := item.Decode(entry); err != nil {
			return nil, err
		}
		entry.Schema, entry.Example = compact(entry.GetSchema()), compact(entry.GetExample())
	}
	if entry == nil {
		return nil, errors.New(`is empty; write at least {"description": "…"}`)
	}
	return entry, nil
}

// nameAfterFile names an entry that has no name of its own. A slash is a subfolder or %2F, and a colon, which Windows forbids, may be %3A.
func nameAfterFile(entry *postriderv1.PutEventTypeRequest, file string) (err error) {
	if entry.GetName() != "" {
		return nil
	}
	if entry.Name, err = url.PathUnescape(strings.TrimSuffix(file, path.Ext(file))); err != nil || !ident.ValidEventType(entry.GetName()) {
		return fmt.Errorf("its name without .json is the event type, which %s", ident.EventTypeRule)
	}
	return nil
}

func compact(value []byte) []byte {
	var compacted bytes.Buffer
	if json.Compact(&compacted, value) != nil {
		return value
	}
	return compacted.Bytes()
}

// Changes holds sorted names of types. None of its lists is nil.
type Changes struct {
	Created   []string `json:"created"`
	Updated   []string `json:"updated"`
	Unchanged []string `json:"unchanged"`
	// NotInFolder are in the catalogue alone, and stay there.
	NotInFolder []string `json:"not_in_folder"`
}

// Compare says what would make the catalogue agree with the folder. The order of members counts, since the API reference shows it.
func (f Folder) Compare(catalogue []*postriderv1.EventType) Changes {
	changes, stored := Changes{[]string{}, []string{}, []string{}, []string{}}, map[string]*postriderv1.EventType{}
	for _, entry := range catalogue {
		stored[entry.GetName()] = entry
		if _, found := f.Files[entry.GetName()]; !found {
			changes.NotInFolder = append(changes.NotInFolder, entry.GetName())
		}
	}
	slices.Sort(changes.NotInFolder)
	for _, name := range slices.Sorted(maps.Keys(f.Files)) {
		switch have, want := stored[name], f.Files[name].Entry; {
		case have == nil:
			changes.Created = append(changes.Created, name)
		case have.GetDescription() == want.GetDescription() &&
			bytes.Equal(compact(have.GetSchema()), want.GetSchema()) && bytes.Equal(compact(have.GetExample()), want.GetExample()):
			changes.Unchanged = append(changes.Unchanged, name)
		default:
			changes.Updated = append(changes.Updated, name)
		}
	}
	return changes
}
