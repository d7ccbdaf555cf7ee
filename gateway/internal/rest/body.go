package rest

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postrider-dev/postrider/gateway/internal/problem"
	"github.com/postrider-dev/postrider/internal/apijson"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/service"
)

const (
	maxBody = 16 << 20
	// maxKeptBuffer bounds a pooled buffer.
	maxKeptBuffer = 1 << 20
	maxDrain      = 8 * maxBody
	drainTimeout  = 5 * time.Second
)

// body is a request's body, read whole.
type body struct {
	*bytes.Buffer

	path map[string]string
	// err is why decoding failed. The generated handlers pass on only its text.
	err error
}

func (*body) Close() error { return nil }

// Decode implements runtime.Decoder.
func (b *body) Decode(target any) error {
	message := target.(proto.Message)
	if b.err = apijson.Unmarshal(b.Next(b.Len()), message); b.err == nil {
		b.err = checkPathFields(message, b.path)
	}
	return b.err
}

// checkPathFields lets a body repeat a field of the path, but not change it.
func checkPathFields(message proto.Message, path map[string]string) error {
	if len(path) == 0 {
		return nil
	}
	reflected := message.ProtoReflect()
	for _, name := range slices.Sorted(maps.Keys(path)) {
		field := reflected.Descriptor().Fields().ByName(protoreflect.Name(name))
		if field != nil && reflected.Has(field) && reflected.Get(field).String() != path[name] {
			return fault.Invalid("%s: differs from the one in the path; leave it out of the body", name)
		}
		if mask := apijson.Mask(message); mask != nil {
			mask.Paths = slices.DeleteFunc(mask.Paths, func(sent string) bool { return sent == name })
		}
	}
	return nil
}

func readBody(r *http.Request, reserved *reservation, into *bytes.Buffer) *fault.Error {
	if r.ContentLength <= maxBody {
		if !reserved.take(service.CallOverhead) {
			return service.Overloaded()
		}
		into.Grow(int(min(r.ContentLength, service.CallOverhead)) + bytes.MinRead)
		if _, err := into.ReadFrom(io.LimitReader(reserved, maxBody+1)); errors.Is(err, errMemoryLimit) {
			return service.Overloaded()
		} else if err != nil {
			return fault.Invalid("the body did not arrive whole; send it again")
		}
		if into.Len() <= maxBody {
			return nil
		}
	}
	return fault.New(fault.TooLarge, "the body is larger than %d MiB; send less in one request", maxBody>>20)
}

// refuseUnread answers at once, then discards what is still being sent: many
// clients read nothing until they have written everything, and would see a reset.
func refuseUnread(w http.ResponseWriter, r *http.Request, refusal *fault.Error) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // these fail only once the client has gone
	w.Header().Set("Connection", "close")
	problem.Write(w, refusal)
	_ = control.Flush()
	_ = control.SetReadDeadline(time.Now().Add(drainTimeout))
	_, _ = io.CopyN(io.Discard, r.Body, maxDrain)
}

func (a *api) takeBuffer() *bytes.Buffer {
	if buffer, ok := a.buffers.Get().(*bytes.Buffer); ok {
		return buffer
	}
	return new(bytes.Buffer)
}

func (a *api) returnBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxKeptBuffer {
		buffer.Reset()
		a.buffers.Put(buffer)
	}
}

// maxBytesInFlight bounds the requests that the gateway holds at once.
const maxBytesInFlight = 256 << 20

var errMemoryLimit = errors.New("memory limit reached")

// reservation is one request's share of the gateway's memory. It grows as the body arrives,
// so that a caller cannot reserve memory merely by announcing a large one.
type reservation struct {
	memory *semaphore.Weighted
	body   io.Reader
	held   int64
}

func (b *reservation) take(bytes int) bool {
	if !b.memory.TryAcquire(int64(bytes)) {
		return false
	}
	b.held += int64(bytes)
	return true
}

func (b *reservation) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if !b.take(n) {
		return n, errMemoryLimit
	}
	return n, err
}

func (b *reservation) release() { b.memory.Release(b.held) }
