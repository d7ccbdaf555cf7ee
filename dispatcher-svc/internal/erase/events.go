package erase

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/share"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	// answerWithin is how long a call works on its job before leaving the rest to the background.
	answerWithin = 3 * time.Second
	// jobPoll finds the jobs of a replica that has stopped. waitPoll is for one that waits for other work.
	jobPoll, waitPoll = 4 * time.Second, 200 * time.Millisecond
	// lateCommit is how long after taking its key an event may still be stored, and so be missed by a search.
	lateCommit = time.Minute
)

// Events implements postriderv1.EventErasureServiceServer.
type Events struct {
	postriderv1.UnimplementedEventErasureServiceServer

	Store   store.Store
	Keys    peerv1.EventServiceClient
	Matcher peerv1.EventEraserServiceClient
	Replies *idempotency.Replies
	// LinesMoved is notified when ordered deliveries may have been cancelled, and Postponed when a call has left a job.
	LinesMoved, Postponed loop.Notifier
	Now                   func() time.Time
	Log                   *zap.Logger
}

// EraseEvent implements postriderv1.EventErasureServiceServer.
func (s *Events) EraseEvent(ctx context.Context, req *postriderv1.EraseEventRequest) (*postriderv1.EventErasure, error) {
	audience, err := audienceOf(auth.CallerOf(ctx), req.GetBroadcast())
	if err != nil {
		return nil, err
	}
	if !ident.Valid(req.GetId()) {
		return nil, fault.Missing("event", req.GetId())
	}
	return s.erase(ctx, &job{Audience: audience, EventID: req.GetId()}, audittrail.Entry{Action: "event.erased", Target: req.GetId()})
}

// EraseSubject implements postriderv1.EventErasureServiceServer.
func (s *Events) EraseSubject(ctx context.Context, req *postriderv1.EraseSubjectRequest) (*postriderv1.EventErasure, error) {
	if req.GetSubject() == "" {
		return nil, fault.Invalid("subject: is required; to erase one event, put its id in the path")
	}
	audience, err := audienceOf(auth.CallerOf(ctx), req.GetBroadcast())
	if err != nil {
		return nil, err
	}
	entry := audittrail.Entry{Action: "subject.erased", Target: audience}
	if audience == "" {
		entry.Target = "broadcast"
	}
	return s.erase(ctx, &job{Audience: audience, Subject: req.GetSubject()}, entry)
}

// audienceOf has no default, so that a forgotten header cannot erase for everyone.
func audienceOf(caller auth.Caller, broadcast bool) (string, error) {
	switch {
	case broadcast && caller.WorkspaceID != "":
		return "", fault.Invalid("broadcast: cannot go with the header Postrider-Workspace; send only one of the two")
	case !broadcast && caller.WorkspaceID == "":
		return "", fault.Invalid("name the audience to erase in: send the header Postrider-Workspace, or broadcast=true for events that were broadcast")
	default:
		return caller.WorkspaceID, nil
	}
}

func (s *Events) erase(ctx context.Context, j *job, entry audittrail.Entry) (*postriderv1.EventErasure, error) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", j.Audience, j.EventID, j.Subject))
	if err := s.begin(ctx, j, digest[:], entry); err != nil {
		return nil, err
	}
	if j.ID != 0 {
		s.work(ctx, j)
		return s.progress(ctx, j.ID)
	}
	// A repeat that has found nothing new answers for the earlier erasure, while that goes on.
	err := s.Store.Get(ctx, &j.ID, `SELECT coalesce(max(id), 0) FROM event_erasures WHERE audience = $1 AND digest = $2 AND progress IS NOT NULL`, j.Audience, digest[:])
	if err != nil {
		return nil, fmt.Errorf("look for unfinished erasures: %w", err)
	}
	if j.ID != 0 {
		return s.progress(ctx, j.ID)
	}
	if j.Subject != "" {
		// An event that was since published and erased by its id has left the subject in the record of its revision.
		if _, err := s.clearInMatcher(ctx, j); err != nil {
			return nil, err
		}
		if _, err := s.Store.ForgetSubject(ctx, j.Audience, j.Subject, j.BeforeKey); err != nil {
			return nil, err
		}
	}
	return &postriderv1.EventErasure{Status: erasure.StatusDone}, nil
}

// GetEventErasure implements postriderv1.EventErasureServiceServer.
func (s *Events) GetEventErasure(ctx context.Context, req *postriderv1.GetEventErasureRequest) (*postriderv1.EventErasure, error) {
	id, err := strconv.ParseInt(req.GetId(), 10, 64)
	if err != nil {
		return nil, fault.Missing("erasure", req.GetId())
	}
	return s.progress(ctx, id)
}

// progress is done only when the earlier jobs for the same events are too, since a job leaves to them what they have found.
func (s *Events) progress(ctx context.Context, id int64) (*postriderv1.EventErasure, error) {
	var row struct {
		Erased, Cancelled int64
		Unfinished        bool
	}
	reply := &postriderv1.EventErasure{Id: new(strconv.FormatInt(id, 10)), Status: erasure.StatusDone}
	err := s.Store.Get(ctx, &row, `
		SELECT erased, cancelled,
			EXISTS (SELECT FROM event_erasures WHERE audience = e.audience AND digest = e.digest AND id <= e.id AND progress IS NOT NULL) AS unfinished
		FROM event_erasures e WHERE id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.Missing("erasure", reply.GetId())
	} else if err != nil {
		return nil, fmt.Errorf("read an erasure: %w", err)
	}
	if reply.Events, reply.Cancelled = row.Erased, row.Cancelled; row.Unfinished {
		reply.Status = erasure.StatusErasing
	}
	return reply, nil
}

// begin stores the job together with its first events' erasure and its entry in the trail. It stores none for a repeat that finds nothing new.
func (s *Events) begin(ctx context.Context, j *job, digest []byte, entry audittrail.Entry) error {
	var searchedUpTo int64
	if err := s.Store.Get(ctx, &searchedUpTo, `SELECT coalesce(max(before_key), 0) FROM event_erasures WHERE audience = $1 AND digest = $2`, j.Audience, digest); err != nil {
		return fmt.Errorf("look for earlier erasures: %w", err)
	}
	next, err := s.Keys.ReserveKeys(ctx, &peerv1.ReserveKeysRequest{Count: 1})
	if err != nil {
		return fmt.Errorf("ask the matcher for its next key: %w", err)
	}
	j.Phase, j.FromKey, j.BeforeKey, j.Unsearched = finding, searchedUpTo-lateCommit.Microseconds(), next.GetFirst(), next.GetFirst()
	page, err := s.find(ctx, j)
	if err != nil {
		return err
	}
	isNew := len(page.events) > 0 || searchedUpTo == 0 && j.Subject != ""
	if j.EventID != "" && !isNew && !page.erasedBefore {
		return fault.Missing("event", j.EventID)
	}
	if !isNew && j.Unsearched == 0 {
		return nil
	}
	return s.Store.InTx(ctx, func(ctx context.Context) error {
		if err := s.insert(ctx, j, digest); err != nil {
			return err
		}
		if err := s.empty(ctx, j, page); err != nil {
			return err
		}
		return audittrail.WriteOperator(ctx, s.Store.DB, auth.CallerOf(ctx), s.Now(), j.Audience, entry)
	})
}

// work takes a new job's steps for as long as its call may last. The job is stored, so a failure only leaves it to the background.
func (s *Events) work(ctx context.Context, j *job) {
	limited, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	for j.Phase != finished {
		started := time.Now()
		waiting, err := s.step(limited, j)
		if err != nil || waiting && !loop.Sleep(limited, waitPoll/4) || j.Phase != finished && !share.Rest(limited, started) {
			err = errors.Join(err, s.release(ctx, j, 0))
			s.Log.Debug("an erasure goes on in the background", zap.Error(err))
			s.Postponed.Notify()
			return
		}
	}
}

// Run finishes the jobs that calls have left, a step of each in turn, until ctx ends.
func (s *Events) Run(ctx context.Context) error {
	return s.Postponed.Run(ctx, jobPoll, s.Log, "erase events", func(ctx context.Context) error {
		for waits := false; ; {
			j, err := s.take(ctx)
			if errors.Is(err, sql.ErrNoRows) {
				if !waits || !loop.Sleep(ctx, waitPoll) {
					return nil
				}
				waits = false
				continue
			} else if err != nil {
				return err
			}
			started, pause := time.Now(), time.Duration(0)
			waiting, err := s.step(ctx, j)
			if waiting || err != nil {
				waits, pause = true, waitPoll
			}
			if err := errors.Join(err, s.release(ctx, j, pause)); err != nil || !share.Rest(ctx, started) {
				return err
			}
		}
	})
}
