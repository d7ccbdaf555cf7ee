package erase

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/loop"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// phase is how far a job has come. Each step is safe to repeat.
type phase string

const (
	// finding empties a page of events here, and clearing has the matcher do the same. In that order, no match can come without its data unnoticed.
	finding  phase = "finding"
	clearing phase = "clearing"
	// scrubbing passes over the events' deliveries, again and again while any is in flight.
	scrubbing phase = "scrubbing"
	// draining waits for the rows of the matcher's outbox that may hold the events.
	draining phase = "draining"
	finished phase = "finished"
)

// job is a request to erase an event or a subject, and how far it has got. It is stored as JSON.
type job struct {
	ID       int64  `json:"-"`
	Audience string `json:"audience"`
	// Exactly one of EventID and Subject is set.
	EventID string `json:"event_id"`
	Subject string `json:"subject"`
	Phase   phase  `json:"phase"`
	// The matcher is searched from FromKey up to BeforeKey, newest first. What is below Unsearched is left to do.
	FromKey    int64 `json:"from_key"`
	BeforeKey  int64 `json:"before_key"`
	Unsearched int64 `json:"unsearched"`
	// Page holds the keys that are being cleared, in order.
	Page []int64 `json:"page"`
	// LastRow is the last of the matcher's outbox to wait for.
	LastRow int64 `json:"last_row"`
	// Place is within a pass of scrubbing, and Again is set if another must follow.
	Place store.Place `json:"place"`
	Again bool        `json:"again"`
}

// step does a bounded piece of the job, and saves it. It reports whether the job waits for other work.
func (s *Events) step(ctx context.Context, j *job) (waiting bool, err error) {
	switch j.Phase {
	case finding:
		page, err := s.find(ctx, j)
		if err != nil {
			return false, err
		}
		return false, s.Store.InTx(ctx, func(ctx context.Context) error { return s.empty(ctx, j, page) })
	case clearing:
		err = s.clear(ctx, j)
	case scrubbing:
		waiting, err = s.scrub(ctx, j)
	default:
		waiting, err = s.drain(ctx, j)
	}
	if err != nil {
		return false, err
	}
	return waiting, s.save(ctx, j)
}

type foundPage struct {
	events       []*delivery.Event
	erasedBefore bool
}

// find returns the next events from both services, since either may have one that the other lacks.
func (s *Events) find(ctx context.Context, j *job) (page foundPage, err error) {
	stored, err := s.Store.Erasable(ctx, j.Audience, j.EventID, j.Subject, j.BeforeKey, erasure.StepRows)
	if err != nil {
		return page, err
	}
	for _, event := range stored {
		if page.erasedBefore = event.Erased; !event.Erased {
			page.events = append(page.events, event)
		}
	}
	if j.Unsearched == 0 {
		return page, nil
	}
	found, err := s.Matcher.FindErasable(ctx, &peerv1.FindErasableRequest{Audience: j.Audience, Id: j.EventID, Subject: j.Subject, FromKey: j.FromKey, BeforeKey: j.Unsearched})
	if err != nil {
		return page, fmt.Errorf("ask the matcher for events to erase: %w", err)
	}
	for _, event := range found.GetEvents() {
		page.events = append(page.events, &delivery.Event{Key: event.GetKey(), ID: event.GetId(), Type: event.GetType(), OccurredAt: time.UnixMicro(event.GetOccurredAt())})
	}
	j.Unsearched, page.erasedBefore = found.GetBeforeKey(), page.erasedBefore || found.GetErasedBefore()
	return page, nil
}

// empty erases a page's events in the store. Call it in a transaction.
func (s *Events) empty(ctx context.Context, j *job, page foundPage) error {
	j.Phase, j.Page = clearing, nil
	for _, event := range page.events {
		j.Page = append(j.Page, event.Key)
	}
	j.Page = slices.Compact(slices.Sorted(slices.Values(j.Page)))
	// The job's row comes first: the erasure of its workspace deletes that, and nothing may be stored afterwards.
	if err := s.save(ctx, j); err != nil || j.Phase == finished {
		return err
	}
	erased, err := s.Store.EraseEvents(ctx, s.Now(), j.ID, j.Audience, page.events)
	if err != nil || erased == 0 {
		return err
	}
	return s.count(ctx, j, erased, 0)
}

// clear also cancels the page's first deliveries, so that those need not wait for a long search.
func (s *Events) clear(ctx context.Context, j *job) error {
	if _, err := s.scrubSome(ctx, j, j.Page, store.Place{}); err != nil {
		return err
	}
	lastRow, err := s.clearInMatcher(ctx, j)
	if err != nil {
		return err
	}
	if j.Phase = finding; len(j.Page) > 0 {
		j.LastRow = max(j.LastRow, lastRow)
	} else if j.Unsearched == 0 {
		j.Phase = scrubbing
	}
	j.Page = nil
	return nil
}

// clearInMatcher erases the page's events and the subject's revision there, and returns the last row of its outbox.
func (s *Events) clearInMatcher(ctx context.Context, j *job) (lastRow int64, err error) {
	req := &peerv1.EraseContentsRequest{Keys: j.Page, BeforeKey: j.BeforeKey}
	if j.Subject != "" {
		req.Source = j.Audience + "/" + j.Subject
	}
	cleared, err := s.Matcher.EraseContents(ctx, req)
	if err != nil {
		return 0, fmt.Errorf("have the matcher erase events: %w", err)
	}
	return cleared.GetLastRow(), nil
}

func (s *Events) scrub(ctx context.Context, j *job) (waiting bool, err error) {
	if j.Place == (store.Place{}) {
		// A statement that began before the events were emptied may yet store a delivery, a response or their subject.
		if err := errors.Join(s.Store.AwaitWriters(ctx, "deliveries"), s.Store.AwaitWriters(ctx, "perishables")); err != nil {
			return false, err
		}
	}
	keys, err := s.Store.ErasedBy(ctx, j.ID, j.Place.EventKey, erasure.StepRows)
	if err != nil {
		return false, err
	}
	done, err := s.scrubSome(ctx, j, keys, j.Place)
	if err != nil {
		return false, err
	}
	if err := s.Replies.EraseEvents(ctx, keys); err != nil {
		return false, err
	}
	switch j.Again = j.Again || done.Unsettled; {
	case done.Last != nil:
		j.Place = *done.Last
	case len(keys) == erasure.StepRows:
		j.Place = store.Place{EventKey: keys[len(keys)-1] + 1}
	case j.Again:
		j.Place, j.Again = store.Place{}, false
		return true, nil
	default:
		j.Phase = draining
	}
	return false, nil
}

func (s *Events) scrubSome(ctx context.Context, j *job, keys []int64, after store.Place) (store.Scrubbed, error) {
	done, err := s.Store.ScrubDeliveries(ctx, s.Now(), keys, after)
	if err != nil || done.Cancelled == 0 {
		return done, err
	}
	s.LinesMoved.Notify()
	// They are cancelled already, so the end of a call must not lose their count.
	ctx, cancel := loop.Outlive(ctx, time.Second)
	defer cancel()
	return done, s.count(ctx, j, 0, done.Cancelled)
}

// drain forgets the subject last, since a row that was on its way brings its revision back.
func (s *Events) drain(ctx context.Context, j *job) (waiting bool, err error) {
	rows, err := s.Matcher.CheckAcknowledged(ctx, &peerv1.CheckAcknowledgedRequest{Audience: j.Audience, LastRow: j.LastRow})
	if err != nil {
		return false, fmt.Errorf("ask the matcher about its outbox: %w", err)
	}
	if !rows.GetAcknowledged() {
		return true, nil
	}
	if j.Subject != "" {
		if forgotten, err := s.Store.ForgetSubject(ctx, j.Audience, j.Subject, j.BeforeKey); err != nil || !forgotten {
			return true, err
		}
	}
	j.Phase = finished
	return false, nil
}

// jobLease keeps other replicas from repeating a step. Like every due_at, it is by the database's clock.
const jobLease = `clock_timestamp() + interval '10 seconds'`

func (s *Events) insert(ctx context.Context, j *job, digest []byte) error {
	err := s.Store.Get(ctx, &j.ID, `
		INSERT INTO event_erasures (audience, digest, before_key, progress, due_at) VALUES ($1, $2, $3, '{}', `+jobLease+`) RETURNING id`,
		j.Audience, digest, j.BeforeKey)
	if err != nil {
		return fmt.Errorf("store an erasure: %w", err)
	}
	return nil
}

// save marks the job as finished if its row is, or is gone.
func (s *Events) save(ctx context.Context, j *job) error {
	var progress *string
	if j.Phase != finished {
		encoded, err := json.Marshal(j)
		if err != nil {
			return err
		}
		progress = new(string(encoded))
	}
	saved, err := s.Store.Exec(ctx, `UPDATE event_erasures SET progress = $2 WHERE id = $1 AND progress IS NOT NULL`, j.ID, progress)
	if err != nil {
		return fmt.Errorf("save an erasure: %w", err)
	}
	if saved == 0 {
		j.Phase = finished
	}
	return nil
}

func (s *Events) count(ctx context.Context, j *job, erased, cancelled int64) error {
	if _, err := s.Store.Exec(ctx, `UPDATE event_erasures SET erased = erased + $2, cancelled = cancelled + $3 WHERE id = $1`, j.ID, erased, cancelled); err != nil {
		return fmt.Errorf("count what is erased: %w", err)
	}
	return nil
}

// take leases the job that has been due longest, or returns sql.ErrNoRows.
func (s *Events) take(ctx context.Context) (*job, error) {
	var row struct {
		ID       int64
		Progress []byte
	}
	err := s.Store.Get(ctx, &row, `
		UPDATE event_erasures SET due_at = `+jobLease+` WHERE id = (
			SELECT id FROM event_erasures WHERE progress IS NOT NULL AND due_at <= now() ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
		RETURNING id, progress`)
	if err != nil {
		return nil, fmt.Errorf("take an erasure: %w", err)
	}
	j := &job{ID: row.ID}
	return j, json.Unmarshal(row.Progress, j)
}

// release ends the lease, and makes the job due after a pause. It also does so for a caller that has gone, or a replica that stops.
func (s *Events) release(ctx context.Context, j *job, pause time.Duration) error {
	ctx, cancel := loop.Outlive(ctx, time.Second)
	defer cancel()
	if _, err := s.Store.Exec(ctx, `UPDATE event_erasures SET due_at = now() + $2 * interval '1 second' WHERE id = $1`, j.ID, pause.Seconds()); err != nil {
		return fmt.Errorf("release an erasure: %w", err)
	}
	return nil
}

// Prune deletes the jobs that finished over a day ago.
func (s *Events) Prune(ctx context.Context) error {
	return s.Store.DeleteInSteps(ctx, `
		DELETE FROM event_erasures WHERE id = ANY(ARRAY(
			SELECT id FROM event_erasures WHERE progress IS NULL AND due_at < now() - interval '1 day' LIMIT $1 FOR UPDATE SKIP LOCKED))`)
}
