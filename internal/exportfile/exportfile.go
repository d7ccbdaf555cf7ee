// Package exportfile joins the pages of an export into one JSON document, which import reads.
package exportfile

import (
	"bufio"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/apijson"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// The members of the document.
const (
	Subscriptions = "subscriptions"
	Workspaces    = "workspaces"
	SigningKeys   = "signing_keys"
)

// Write asks for every page, starting with an empty offset, and writes an item to a line. The subscriptions come first,
// so that only the workspaces wait in memory. It writes nothing if the first page fails, and no valid JSON if a later one does.
func Write(w io.Writer, nextPage func(offset string) (*postriderv1.ExportResponse, error)) error {
	out := document{Writer: bufio.NewWriter(w)}
	var rest postriderv1.ExportResponse
	out.begin(`{`, Subscriptions)
	for offset, more := "", true; more; more = offset != "" {
		page, err := nextPage(offset)
		if err != nil {
			return err
		}
		if err := writeItems(&out, page.GetSubscriptions()); err != nil {
			return err
		}
		rest.Workspaces, rest.SigningKeys = append(rest.Workspaces, page.GetWorkspaces()...), append(rest.SigningKeys, page.GetSigningKeys()...)
		offset = page.GetNextOffset()
	}
	out.begin("\n],\n", Workspaces)
	if err := writeItems(&out, rest.GetWorkspaces()); err != nil {
		return err
	}
	out.begin("\n],\n", SigningKeys)
	if err := writeItems(&out, rest.GetSigningKeys()); err != nil {
		return err
	}
	_, _ = out.WriteString("\n]}\n")
	return out.Flush()
}

// document leaves errors of writing to the next write, which repeats them.
type document struct {
	*bufio.Writer

	separator string
}

func (d *document) begin(before, list string) {
	_, _ = d.WriteString(before + `"` + list + `": [`)
	d.separator = "\n"
}

func writeItems[Item proto.Message](d *document, items []Item) error {
	for _, item := range items {
		text, err := apijson.Marshal(item)
		if err != nil {
			return err
		}
		if _, err := d.WriteString(d.separator + string(text)); err != nil {
			return err
		}
		d.separator = ",\n"
	}
	return nil
}
