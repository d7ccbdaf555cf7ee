// Package upload sends files of events and of subscriptions to Postrider, in batches.
package upload

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/jsonfile"
)

const (
	batchItems = 1000
	batchBytes = 4 << 20
	// linger is how long a batch waits for more, so that a slow pipe's events go out as they come.
	linger = 200 * time.Millisecond
)

// Events publishes files. Workspace or Broadcast is for the events that name no audience.
type Events struct {
	Client    *client.Client
	Workspace string
	Broadcast bool
	// Skip is how many events at the start of the file to pass over.
	Skip  int
	Retry Retry
}

// Counts counts the events that Postrider has acknowledged. Published includes Duplicates.
type Counts struct {
	Published  int `json:"published"`
	Duplicates int `json:"duplicates"`
	Matched    int `json:"matched"`
	// StillMatching is set if Matched is not final, because some filters are tried later.
	StillMatching bool `json:"still_matching"`
}

// LineError says where in a file the work ended. Everything before that line went in.
type LineError struct {
	Line int
	Err  error
	// Uncertain is how many of the items that follow may have gone in too.
	Uncertain int
}

func (s *LineError) Error() string { return fmt.Sprintf("line %d: %v", s.Line, s.Err) }

func (s *LineError) Unwrap() error { return s.Err }

func newLineError(line int, err error, sent int, uncertain bool) *LineError {
	if !uncertain {
		sent = 0
	}
	return &LineError{Line: line, Err: err, Uncertain: sent}
}

// entry is an event, or the reason that the file has no more.
type entry struct {
	event      *postriderv1.PublishRequest
	line, size int
	err        error
}

// Publish holds one batch at a time. Its error is a *LineError, or else ctx's.
func (e Events) Publish(ctx context.Context, file io.Reader) (counts Counts, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	entries := make(chan entry)
	// The reader may be blocked in a read, and then ends when the caller closes the file.
	go e.read(ctx, file, entries)
	for {
		batch, last := nextBatch(ctx, entries)
		if err := e.send(ctx, rand.Text(), batch, &counts); err != nil {
			return counts, err
		}
		if last != nil && last.err != nil {
			return counts, &LineError{Line: last.line, Err: last.err}
		} else if last != nil {
			return counts, ctx.Err()
		}
	}
}

func (e Events) read(ctx context.Context, file io.Reader, entries chan<- entry) {
	defer close(entries)
	skip := e.Skip
	for item, err := range jsonfile.Items(file, "events") {
		if skip--; skip >= 0 && err == nil {
			continue
		}
		next := entry{event: &postriderv1.PublishRequest{}, line: item.Line, size: len(item.JSON), err: err}
		if err == nil {
			next.err = e.decode(item, next.event)
		}
		select {
		case entries <- next:
		case <-ctx.Done():
			return
		}
	}
}

func (e Events) decode(item jsonfile.Item, event *postriderv1.PublishRequest) error {
	switch err := item.Decode(event); {
	case err != nil, event.WorkspaceId != nil, event.GetBroadcast():
		return err
	case e.Workspace != "":
		event.WorkspaceId = &e.Workspace
	case e.Broadcast:
		event.Broadcast = true
	default:
		return errors.New("the event names no audience; add --workspace ID or --broadcast")
	}
	return nil
}

// nextBatch returns the next batch. last is set if nothing follows it, and has the error if that is why.
func nextBatch(ctx context.Context, entries <-chan entry) (batch []entry, last *entry) {
	var due <-chan time.Time
	for size := 0; len(batch) < batchItems && size < batchBytes; {
		select {
		case <-ctx.Done():
			return nil, &entry{}
		case <-due:
			return batch, nil
		case next, more := <-entries:
			if !more || next.err != nil {
				return batch, &next
			}
			if batch, size = append(batch, next), size+next.size; due == nil {
				due = time.After(linger)
			}
		}
	}
	return batch, nil
}

// send uses one key for all its tries. Events without an id get theirs from it, so none is doubled.
func (e Events) send(ctx context.Context, key string, batch []entry, counts *Counts) error {
	if len(batch) == 0 {
		return nil
	}
	keyed, request := e.Client.With(auth.IdempotencyKeyHeader, key), &postriderv1.PublishBatchRequest{}
	for _, next := range batch {
		request.Events = append(request.Events, next.event)
	}
	var reply *postriderv1.PublishBatchResponse
	uncertain, err := e.Retry.Do(ctx, keyed, func() (err error) {
		reply, err = keyed.PublishBatch(ctx, request)
		return err
	})
	for _, result := range reply.GetResults() {
		counts.Published++
		counts.Matched += int(result.GetMatched())
		counts.StillMatching = counts.StillMatching || result.GetStillMatching()
		if result.GetDuplicate() {
			counts.Duplicates++
		}
	}
	if err == nil {
		return nil
	}

	if problem, refused := errors.AsType[*client.Problem](err); refused {
		if index, named := problem.TakeEvent(len(batch)); named {
			// One bad event refuses its batch, so those before it go by themselves.
			return cmp.Or[error](e.send(ctx, key, batch[:index], counts), &LineError{Line: batch[index].line, Err: problem})
		}
	}
	return newLineError(batch[0].line, err, len(batch), uncertain)
}
