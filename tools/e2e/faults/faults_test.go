//go:build linux && long

package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const (
	sequenceLength = 50
	// meanGap is the usual time from one fault's start to the next one's, so most overlap.
	meanGap = time.Second
)

func TestNothingIsLostInRandomSequencesOfFaults(t *testing.T) {
	t.Parallel()
	f, luck := startSystem(t), rand.New(rand.NewPCG(*seed, 0))
	for done := 0; done < *count && !t.Failed(); done += sequenceLength {
		t.Run(fmt.Sprintf("seed %d from %d", *seed, done), func(t *testing.T) {
			l := startLoad(t, f)
			l.addBursts(f)
			l.awaitFlow()
			l.settle(f, injectSequence(t, f, l, kinds(), luck, min(sequenceLength, *count-done)))
		})
	}
}

// injectSequence starts each fault without waiting for the last, unless they share a part.
func injectSequence(t *testing.T, f *system, l *load, choices []kind, luck *rand.Rand, length int) (windows []window) {
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		busy    = map[string]chan struct{}{}
	)
	for range length {
		k, own := choices[luck.IntN(len(choices))], rand.New(rand.NewPCG(luck.Uint64(), 0))
		// Half of the long ones are cut short, which tries the times between the timeouts.
		lasts := k.lasts
		if lasts == forLong && luck.IntN(2) == 0 {
			lasts = time.Duration(luck.Int64N(int64(forLong / 2)))
		}
		parts, done := []string{k.part}, make(chan struct{})
		if k.part == everyService {
			parts = fleet.Services
		}
		var earlier []chan struct{}
		for _, part := range parts {
			if busy[part] != nil {
				earlier = append(earlier, busy[part])
			}
			busy[part] = done
		}
		running.Go(func() {
			defer close(done)
			for _, ended := range earlier {
				<-ended
			}
			l.lookOutForTraffic()
			t.Log(k.name)
			from := time.Now()
			assert.NoError(t, k.inject(f, own, func() { time.Sleep(lasts) }), k.name)
			// A restart that meets another fault may have to leave without recording.
			if k.mayRepeat || k.part == everyService || k.part == stack.Dispatcher {
				mu.Lock()
				defer mu.Unlock()
				windows = append(windows, window{from, time.Now()})
			}
		})
		time.Sleep(time.Duration(luck.Int64N(int64(2 * meanGap))))
		l.lookOutForTraffic()
	}
	running.Wait()
	return windows
}

func TestNothingIsLostInEachFaultByItself(t *testing.T) {
	t.Parallel()
	f, luck := startSystem(t), rand.New(rand.NewPCG(*seed, 1))
	for _, k := range kinds() {
		t.Run(k.name, func(t *testing.T) {
			l := startLoad(t, f)
			l.awaitFlow()
			checkAfterwards := watch(t, f, l, k)
			from := time.Now()
			require.NoError(t, k.inject(f, luck, func() {
				ends := time.After(k.lasts)
				checkMeanwhile(t, f, l, k)
				<-ends
			}))
			var windows []window
			if k.mayRepeat {
				windows = []window{{from, time.Now()}}
			}
			checkAfterwards()
			l.settle(f, windows)
		})
	}
}

func TestMatchingOffThePathGivesTheDeliveriesOfMatchingOnIt(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*seed, 0))
	s := startGapSystem(t, 2)
	w := s.enrolTwins()
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	rules := func() rig.JSON {
		condition := rig.JSON{pick("$eq", "$ne", "$gt", "$lte"): random.IntN(4)}
		return rig.JSON{"events": []string{pick("*", "a.*", "a.b", "c")}, "filter": rig.JSON{"n": condition}}
	}
	for range 4 {
		w.subscribe(rules())
	}

	// The jobs are held for most of the time, so that subscriptions change many times before their turn.
	for step := range 200 {
		if statement := map[int]string{0: rig.HoldJobs, 40: rig.ReleaseJobs}[step%50]; statement != "" {
			_, err := s.db.ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		switch at, roll := random.IntN(len(w.hooks)), random.IntN(100); {
		case step%25 == 20:
			matcher := s.Of(stack.Matcher)[random.IntN(2)]
			require.NoError(t, matcher.Kill())
			s.start(matcher)
		case roll < 10:
			w.subscribe(rules())
		case roll < 25:
			w.change(at, http.MethodPatch, rules())
		case roll < 40:
			w.change(at, http.MethodPatch, rig.JSON{"enabled": random.IntN(3) > 0})
		case roll < 45 && len(w.hooks) > 1:
			w.change(at, http.MethodDelete, "")
			w.hooks = append(w.hooks[:at], w.hooks[at+1:]...)
		case roll < 48 || w.lapsed && roll < 70:
			w.setLapsed(!w.lapsed)
		default:
			w.publish(pick("a.b", "a.c", "c"), random.IntN(4), random.IntN(2) == 0)
		}
	}
	assert.Positive(t, w.compare())
}
