package bench

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/postrider-dev/postrider/tools/internal/client"
)

const (
	eventType = "bench.measured"
	// numberKey precedes the number by which the receiver identifies an event.
	numberKey = `{"number":`
	fillerKey = `,"filler":"`
	dataEnd   = `"}`
)

// renderer builds request bodies without a JSON encoder, since the load shares its cores with Postrider.
type renderer struct {
	path, prefix string
	// dataEnd closes the filler and the data.
	dataEnd           string
	batch, eventBytes int
	subjects          int
	// filler is random, and each event takes another stretch of it, so that
	// nothing on the way gains much by compressing.
	filler []byte
}

func newRenderer(workspaceID string, w workload) renderer {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	path := client.EventsPath
	if w.batch > 1 {
		path = client.BatchPath
	}
	return renderer{
		path:       path,
		prefix:     fmt.Sprintf(`{"type":%q,"workspace_id":%q,"data":`, eventType, workspaceID),
		dataEnd:    dataEnd,
		batch:      w.batch,
		eventBytes: w.eventBytes,
		subjects:   w.subjects,
		filler:     base64.RawURLEncoding.AppendEncode(nil, noise),
	}
}

func newBroadcastRenderer(typeName string, w workload) renderer {
	r := newRenderer("", w)
	r.prefix = fmt.Sprintf(`{"type":%q,"broadcast":true,"data":`, typeName)
	return r
}

// withField returns a renderer whose events also have a short text field in their data.
func (r renderer) withField(name, value string) renderer {
	r.dataEnd = fmt.Sprintf(`",%q:%q}`, name, value)
	return r
}

// request returns the body that publishes the events numbered from first.
func (r renderer) request(first int) []byte {
	body := make([]byte, 0, r.batch*(len(r.prefix)+r.eventBytes+16))
	if r.batch == 1 {
		return r.appendEvent(body, first)
	}
	body = append(body, `{"events":[`...)
	for number := first; number < first+r.batch; number++ {
		body = append(r.appendEvent(body, number), ',')
	}
	return append(body[:len(body)-1], "]}"...)
}

func (r renderer) appendEvent(body []byte, number int) []byte {
	body = r.appendData(append(body, r.prefix...), number)
	if r.subjects > 0 {
		body = fmt.Appendf(body, `,"subject":"s%d"`, number%r.subjects)
	}
	return append(body, '}')
}

// appendData adds an event's data, which is exactly eventBytes long.
func (r renderer) appendData(body []byte, number int) []byte {
	end := len(body) + r.eventBytes - len(r.dataEnd)
	body = append(body, numberKey...)
	body = strconv.AppendInt(body, int64(number), 10)
	body = append(body, fillerKey...)
	filler := r.filler[number*r.eventBytes%(len(r.filler)-r.eventBytes):]
	body = append(body, filler[:end-len(body)]...)
	return append(body, r.dataEnd...)
}

// eventNumber finds an event's number in a body with any envelope.
func eventNumber(body []byte) (int, bool) {
	_, rest, _ := bytes.Cut(body, []byte(numberKey))
	digits, _, _ := bytes.Cut(rest, []byte(fillerKey))
	number, err := strconv.Atoi(string(digits))
	return number, err == nil
}
