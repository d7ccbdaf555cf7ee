package worker

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/envelope"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/recorder"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/send"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/profile"
)

// attempt sends one claimed delivery and reports how it went.
func (w *Worker) attempt(ctx context.Context, c claim, j job, row store.Claimed) {
	deadline := time.Now().Add(j.to.Profile.Timeout) // first, so that a stall after the check below cannot extend it
	startedAt := w.Now()
	if startedAt.Sub(j.preparedAt) > delivery.StartWithin {
		w.reports <- w.unsent(c, j)
		return
	}

	request := compose(j, row, startedAt)
	request.Deadline = deadline
	result := w.Client.Post(ctx, request)
	endedAt := w.Now()

	report := recorder.Report{
		Outcome: store.Outcome{
			Queued:    j.Queued,
			Claim:     c.id,
			StartedAt: startedAt,
			EndedAt:   endedAt,
			Result:    result,
			Verdict:   delivery.NextState(j.to.Profile.Retry, row.Nth, result, endedAt, rand.Float64()),
		},
		To:          j.to,
		Generation:  row.Generation,
		EventType:   j.event.Type,
		Probe:       c.probe,
		Outstanding: c.outstanding,
	}
	w.Meter.observe(ctx, j, row, report.Outcome)
	lease, ending := j.Lease, schedule.Answered
	if result.Code == send.CodeTimeout {
		ending = schedule.TimedOut
	}
	release := func() {
		w.pool.free(lease)
		w.Schedule.Release(lease, ending)
	}
	if result.Code != "" || c.probe {
		// The result may move the breaker, so the slot is not used again until it has.
		report.Recorded = release
		w.reports <- report
		return
	}
	w.reports <- report
	release()
}

func compose(j job, row store.Claimed, at time.Time) send.Request {
	body := envelope.Render(j.to.Profile.Body, envelope.Contents{
		Event:       j.event,
		DeliveryKey: j.Key,
		MatchedAt:   row.CreatedAt,
		Attempt:     row.Attempt,
		Slug:        j.to.Slug,
		ByParcel:    j.to.ByParcel,
	})
	header := make(http.Header, 8)
	maps.Copy(header, j.to.Header)
	j.to.Profile.Sign(header, profile.Message{
		EventID:    j.event.ID,
		EventType:  j.event.Type,
		DeliveryID: delivery.ID(j.Key),
		Attempt:    row.Attempt,
		At:         at,
		Body:       body,
	}, j.to.Keys(at)...)
	return send.Request{URL: j.to.URL, Header: header, Body: body, Policy: j.to.Profile.Egress()}
}

// giveBack undoes a claim that failed, since it may have committed all the same.
func (w *Worker) giveBack(c claim, jobs ...job) {
	c.outstanding.Store(int64(len(jobs)) + 1) // never zero: a claim that commits late must be left to expire
	for _, j := range jobs {
		w.pool.take(j.Lease)
		report := w.unsent(c, j)
		w.inFlight.Go(func() { w.reports <- report })
	}
}

func (w *Worker) unsent(c claim, j job) recorder.Report {
	lease := j.Lease
	return recorder.Report{
		Outcome:     store.Outcome{Queued: j.Queued, Claim: c.id},
		Unsent:      true,
		Probe:       c.probe,
		LeaseUntil:  j.candidate().LeaseUntil,
		Outstanding: c.outstanding,
		Recorded: func() {
			w.pool.free(lease)
			w.Schedule.Release(lease, schedule.Returned)
		},
	}
}
