package share

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/loop"
)

const (
	// keptMinutes is how far back List looks, besides the current minute.
	keptMinutes = 5
	// maxHolds bounds what waits to be written, and what List returns.
	maxHolds     = 1000
	writeEvery   = time.Second
	writeTimeout = time.Second
	logEvery     = 10 * time.Second
)

// Hold says that a limit has held a workspace back, or the broadcasts if the id is empty.
type Hold struct {
	WorkspaceID string
	Limit       Limit
	First, Last time.Time
	Count       int64
}

// holds are keyed by their limit, a space and their workspace.
type holds map[string]Hold

func holdKey(limit Limit, workspaceID string) string { return string(limit) + " " + workspaceID }

func (all holds) add(more Hold) {
	key := holdKey(more.Limit, more.WorkspaceID)
	if known, ok := all[key]; ok {
		more.Count += known.Count
		more.First = slices.MinFunc([]time.Time{more.First, known.First}, time.Time.Compare)
		more.Last = slices.MaxFunc([]time.Time{more.Last, known.Last}, time.Time.Compare)
	}
	all[key] = more
}

// Record keeps who has been held back lately. All replicas of all services add to one hash
// for each minute in Redis. It fails open: what cannot be written is dropped.
type Record struct {
	redis   redis.UniversalClient
	now     func() time.Time
	log     *zap.Logger
	counter *prometheus.CounterVec
	noted   loop.Notifier

	mu        sync.Mutex
	unwritten holds
	// loggedAt belongs to Run.
	loggedAt map[Limit]time.Time
}

// NewRecord returns a record. With a nil client it only counts and logs.
func NewRecord(client redis.UniversalClient, now func() time.Time, log *zap.Logger, metrics prometheus.Registerer) *Record {
	r := &Record{
		redis: client, now: now, log: log, noted: loop.NewNotifier(), unwritten: holds{}, loggedAt: map[Limit]time.Time{},
		counter: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "postrider_held_total", Help: "Times that a workspace was refused or made to wait, by limit.",
		}, []string{"limit"}),
	}
	for limit := range explanations {
		r.counter.WithLabelValues(string(limit)) // starts at zero, so that a rate shows the first hold
	}
	return r
}

// Note is a NoteFunc.
func (r *Record) Note(workspaceID string, limit Limit) {
	r.counter.WithLabelValues(string(limit)).Inc()
	now := r.now()
	r.mu.Lock()
	if len(r.unwritten) < maxHolds {
		r.unwritten.add(Hold{WorkspaceID: workspaceID, Limit: limit, First: now, Last: now, Count: 1})
	}
	r.mu.Unlock()
	r.noted.Notify()
}

// Run logs and writes the notes, at most once a second, until ctx ends.
func (r *Record) Run(ctx context.Context) error {
	for r.noted.Wait(ctx, time.Hour) {
		r.mu.Lock()
		batch := r.unwritten
		r.unwritten = holds{}
		r.mu.Unlock()
		r.logSome(batch)
		if err := r.write(ctx, batch); err != nil {
			r.log.Debug("who is held back was not recorded", zap.Error(err))
		}
		loop.Sleep(ctx, writeEvery)
	}
	return nil
}

// logSome names one workspace for each limit, at most once in logEvery.
func (r *Record) logSome(batch holds) {
	for _, hold := range batch {
		if time.Since(r.loggedAt[hold.Limit]) >= logEvery {
			r.loggedAt[hold.Limit] = time.Now()
			r.log.Info("a workspace is held back", zap.String("workspace_id", hold.WorkspaceID), zap.String("limit", string(hold.Limit)))
		}
	}
}

func minuteKey(at time.Time) string { return "postrider-held:" + strconv.FormatInt(at.Unix()/60, 10) }

func (r *Record) write(ctx context.Context, batch holds) error {
	if r.redis == nil || len(batch) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	minute := minuteKey(r.now())
	_, err := r.redis.TxPipelined(ctx, func(all redis.Pipeliner) error {
		for key, hold := range batch {
			all.HIncrBy(ctx, minute, "count "+key, hold.Count)
			all.HSetNX(ctx, minute, "first "+key, hold.First.UnixMilli())
			all.HSet(ctx, minute, "last "+key, hold.Last.UnixMilli())
		}
		all.Expire(ctx, minute, (keptMinutes+1)*time.Minute)
		return nil
	})
	return err
}

// List returns the holds of the last few minutes, the latest first.
func (r *Record) List(ctx context.Context) ([]Hold, error) {
	if r.redis == nil {
		return nil, nil
	}
	found, now := holds{}, r.now()
	for ago := range keptMinutes + 1 {
		fields, err := r.redis.HGetAll(ctx, minuteKey(now.Add(-time.Duration(ago)*time.Minute))).Result()
		if err != nil {
			return nil, fmt.Errorf("read who is held back: %w", err)
		}
		number := func(field string) int64 {
			n, _ := strconv.ParseInt(fields[field], 10, 64) // only write sets these
			return n
		}
		for field := range fields {
			if key, ok := strings.CutPrefix(field, "count "); ok {
				limit, workspaceID, _ := strings.Cut(key, " ")
				found.add(Hold{
					WorkspaceID: workspaceID, Limit: Limit(limit), Count: number(field),
					First: time.UnixMilli(number("first " + key)), Last: time.UnixMilli(number("last " + key)),
				})
			}
		}
	}
	list := slices.SortedFunc(maps.Values(found), func(a, b Hold) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.WorkspaceID, b.WorkspaceID), cmp.Compare(a.Limit, b.Limit))
	})
	return list[:min(len(list), maxHolds)], nil
}

// ForgetHolds removes a workspace from what Records have written.
func ForgetHolds(ctx context.Context, client redis.UniversalClient, now time.Time, workspaceID string) error {
	var fields []string
	for limit := range explanations {
		key := holdKey(limit, workspaceID)
		fields = append(fields, "count "+key, "first "+key, "last "+key)
	}
	// A minute's hash outlasts its last write by keptMinutes+1, and another replica's clock may be ahead.
	for ago := -1; ago <= keptMinutes+2; ago++ {
		if err := client.HDel(ctx, minuteKey(now.Add(-time.Duration(ago)*time.Minute)), fields...).Err(); err != nil {
			return fmt.Errorf("forget a workspace's holds: %w", err)
		}
	}
	return nil
}
