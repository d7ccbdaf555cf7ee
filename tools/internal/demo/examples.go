package demo

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/postrider-dev/postrider/examples"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/jsonfile"
)

const examplesFile = "events.jsonl"

// example is an event and its place in the file, for error messages.
type example struct {
	place string
	event *postriderv1.PublishRequest
}

// readExamples takes the built-in ones if dir is empty.
func readExamples(dir string) (read []example, err error) {
	path, text := filepath.Join(dir, examplesFile), examples.Events
	if dir != "" {
		if text, err = os.ReadFile(path); err != nil {
			return nil, fmt.Errorf("%w: --examples must name a folder that holds %s", err, examplesFile)
		}
	}
	for item, err := range jsonfile.Items(bytes.NewReader(text), "events") {
		e := example{place: fmt.Sprintf("%s, line %d", path, item.Line), event: &postriderv1.PublishRequest{}}
		if err == nil {
			err = item.Decode(e.event)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.place, err)
		}
		read = append(read, e)
	}
	if len(read) == 0 {
		return nil, fmt.Errorf("%s holds no events: write one JSON object on each line", path)
	}
	return read, nil
}
