package demo

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postrider-dev/postrider/internal/apijson"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const examplesFile = "events.jsonl"

// example is an event and its place in the file, for error messages.
type example struct {
	place string
	event *postriderv1.PublishRequest
}

func readExamples(dir string) ([]example, error) {
	path := filepath.Join(dir, examplesFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w: --examples must name a folder that holds %s", err, examplesFile)
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}

	var examples []example
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		e := example{place: fmt.Sprintf("%s, line %d", path, i+1), event: &postriderv1.PublishRequest{}}
		if err := apijson.Unmarshal(line, e.event); err != nil {
			return nil, fmt.Errorf("%s: %w", e.place, err)
		}
		examples = append(examples, e)
	}
	if len(examples) == 0 {
		return nil, fmt.Errorf("%s holds no events: write one JSON object on each line", path)
	}
	return examples, nil
}
