//go:build linux

package faults

import "testing"

// Each fault strikes between two particular writes, and first checks that it has. Each has a Postrider to itself.
func TestNothingIsLostInTheGapsBetweenWrites(t *testing.T) {
	t.Parallel()
	for _, gap := range []struct {
		name string
		// quick ones wait out no lease and need no speed of the machine, and run without -slow too.
		quick bool
		test  func(*testing.T)
	}{
		{"the dispatcher dies before its insert", false, killBeforeInsert},
		{"the dispatcher dies after its insert", false, killAfterInsert},
		{"the dispatcher is down for longer than the retention", false, killPastRetention},
		{"the dispatcher dies with deliveries claimed ahead", false, killWhileClaimedAhead},
		{"the dispatcher dies in a holding profile's backlog", false, killInHoldingBacklog},
		{"the dispatcher dies before it acknowledges", false, killBeforeAcknowledgement},
		{"the dispatcher dies before an extra attempt, and Redis is flushed", true, killBeforeExtraAttempt},
		{"the matcher dies after its commit", false, killAfterMatcherCommit},
		{"the matcher loses its commit's answer", false, loseMatcherAnswer},
		{"the matcher dies in a deferred job's turn", false, killInDeferredTurn},
		{"the dispatcher loses its insert's answer", true, loseInsertAnswers(1)},
		{"the dispatcher loses the answers to its insert's repeats too", false, loseInsertAnswers(triesOfAStatement)},
		{"a failed insert is repeated while its delivery is leased", true, leaseBeforeInsert},
		{"the matcher stops before a retry", true, stopMatcherBeforeRetry},
		{"the receiver hangs with deliveries claimed ahead", false, hangWhileClaimedAhead},
		{"two dispatchers share max_concurrency", false, shareConcurrency},
		{"a max_concurrency of one keeps the order", false, keepOrder},
		{"the URL changes while the dispatcher is frozen", true, changeURLWhileFrozen},
		{"the URL changes while the dispatcher is cut off", false, changeURLWhileCutOff},
		{"each service dies in its part of an erasure", false, killInEachPartOfAnErasure},
		{"the dispatcher and the matcher die in an event's erasure", false, killInAnEventsErasure},
	} {
		if gap.quick || *slow {
			t.Run(gap.name, func(t *testing.T) {
				t.Parallel()
				gap.test(t)
			})
		}
	}
}
