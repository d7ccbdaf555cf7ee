package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/tools/internal/client"
)

const (
	batchRows, batchBytes = 1000, 4 << 20
	// A page has a lane for every laneRows of its rows. Lanes are published at the same time.
	laneRows = 500
	// smallBody is a size that no proxy in working order refuses as too large.
	smallBody = 64 << 10
	// An audience that has cost a lane this many refused requests lets the other audiences' rows go first.
	refusalsPerTurn = 100
)

var errNotPostrider = errors.New("the answer lacks a result for each event; check that POSTRIDER_URL is Postrider's address")

// result is what became of some rows. Those without an outcome stay in the table.
type result struct {
	outcomes []outcome
	// held has the wait that each audience's 429 asked for.
	held map[string]time.Duration
	// yielding has the audiences that reached refusalsPerTurn.
	yielding []string
	// err is a failure that is no row's fault.
	err error
}

// leftRowsOf reports whether the audience's rows were put off, so that its later ones must wait too.
func (r result) leftRowsOf(audience string) bool {
	_, held := r.held[audience]
	return held || slices.Contains(r.yielding, audience)
}

// publish sends a page. It sends a row only together with the earlier ones of its subject, or after they have an outcome.
func publish(ctx context.Context, api *client.Client, page []*row) result {
	all := result{held: map[string]time.Duration{}}
	var valid []*row
	for _, r := range page {
		if r.invalid == "" {
			valid = append(valid, r)
		} else {
			all.outcomes = append(all.outcomes, r.setAside(r.invalid))
		}
	}
	var sending sync.WaitGroup
	lanes := splitBySubject(valid)
	for _, l := range lanes {
		sending.Go(func() { l.err = l.send(ctx, api) })
	}
	sending.Wait()
	for _, l := range lanes {
		all.outcomes, all.err = append(all.outcomes, l.outcomes...), cmp.Or(all.err, l.err)
		all.yielding = append(all.yielding, l.yielding...)
		maps.Copy(all.held, l.held)
	}
	return all
}

// lane is rows that are sent in order, one batch at a time.
type lane struct {
	rows []*row
	result
}

func splitBySubject(rows []*row) []*lane {
	lanes, seed := make([]*lane, (len(rows)+laneRows-1)/laneRows), maphash.MakeSeed()
	for i := range lanes {
		lanes[i] = &lane{result: result{held: map[string]time.Duration{}}}
	}
	for _, r := range rows {
		l := lanes[maphash.String(seed, cmp.Or(r.subject.String, r.id.String))%uint64(len(lanes))]
		l.rows = append(l.rows, r)
	}
	return lanes
}

// send returns once every row has an outcome or is held. One event refuses its whole batch, so batches
// shrink after a refusal and grow after a success: many bad rows then cost one small request each.
func (l *lane) send(ctx context.Context, api *client.Client) error {
	refusals := map[string]int{}
	for size := batchRows; len(l.rows) > 0; {
		body, batch := encodeBatch(l.rows[:min(size, len(l.rows))])
		err := post(ctx, api, body, len(batch))
		if err == nil {
			for _, r := range batch {
				l.outcomes = append(l.outcomes, r.published())
			}
			l.rows, size = l.rows[len(batch):], min(2*size, batchRows)
			continue
		}
		problem, answered := errors.AsType[*client.Problem](err)
		if !answered {
			return err
		}
		index, named := problem.TakeEvent(len(batch))
		tooLarge := problem.Status == http.StatusRequestEntityTooLarge && len(body) > smallBody
		slowDown := problem.Status == http.StatusTooManyRequests && problem.Code != ""
		switch {
		case !named && (tooLarge && len(batch) > 1 || slowDown && hasSeveralAudiences(batch)):
			index = len(batch) / 2
		case slowDown:
			l.held[batch[index].audience()] = problem.RetryAfter
			l.putOff(batch[index].audience())
		case tooLarge, named && blamesEvent(problem.Code):
			audience := batch[index].audience()
			l.setAside(batch[index], problem)
			if refusals[audience]++; refusals[audience] == refusalsPerTurn {
				l.yielding = append(l.yielding, audience)
				l.putOff(audience)
			}
		default:
			return err
		}
		size = max(index, 1)
	}
	return nil
}

func hasSeveralAudiences(rows []*row) bool {
	return slices.ContainsFunc(rows, func(r *row) bool { return r.audience() != rows[0].audience() })
}

func blamesEvent(code fault.Code) bool {
	return slices.Contains([]fault.Code{fault.InvalidRequest, fault.NotFound, fault.Conflict, fault.TooLarge, fault.SchemaViolation}, code)
}

func (l *lane) putOff(audience string) {
	l.rows = slices.DeleteFunc(l.rows, func(r *row) bool { return r.audience() == audience })
}

func (l *lane) setAside(refused *row, problem *client.Problem) {
	l.rows = slices.DeleteFunc(l.rows, func(r *row) bool {
		invalid := refused.sharesFault(r, problem.Detail)
		if invalid {
			l.outcomes = append(l.outcomes, r.setAside(problem.Error()))
		}
		return invalid
	})
}

// encodeBatch returns a request for the first of the rows, up to about batchBytes.
func encodeBatch(rows []*row) (body []byte, batch []*row) {
	count, size := 0, 0
	for ; count < len(rows) && size < batchBytes; count++ {
		size += len(rows[count].event) + 1
	}
	body = append(make([]byte, 0, size+16), `{"events":[`...)
	for _, r := range rows[:count] {
		body = append(append(body, r.event...), ',')
	}
	return append(body[:len(body)-1], "]}"...), rows[:count]
}

// post checks the answer, since rows are removed on its word, and any web server can say 200.
func post(ctx context.Context, api *client.Client, body []byte, events int) error {
	answer, err := api.Do(ctx, http.MethodPost, client.BatchPath, body)
	if err == nil && gjson.GetBytes(answer, "results.#").Int() != int64(events) {
		err = errNotPostrider
	}
	if err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	return nil
}
