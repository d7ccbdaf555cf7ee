package schedule

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

// shardCount spreads workspaces over the slots of a Redis Cluster.
const shardCount = 16

func shardOf(workspaceID string) int { return int(xxhash.Sum64String(workspaceID) % shardCount) }

// shardKeys returns the keys that the scripts get. All carry the shard's hash tag.
func shardKeys(shard int, claimer string) []string {
	prefix := fmt.Sprintf("postrider:{%d}:", shard)
	return []string{
		prefix + "turns",           // sorted set: workspace → when it next has work
		prefix + "workspace:",      // sorted set: subscription → when it next has work
		prefix + "queue:",          // sorted set: entry → due time
		prefix + "flight:",         // sorted set: entry → end of its lease
		prefix + "settings:",       // hash: a subscription's limits and state
		prefix + "last:" + claimer, // hash: the answer to one claimer's last call
	}
}

// entry names a delivery in Redis. It starts with the key, so entries due together go in match order.
func entry(q delivery.Queued) string {
	text := strconv.AppendInt(make([]byte, 0, 40), q.Key, 10)
	text = strconv.AppendInt(append(text, ':'), q.EventKey, 10)
	return string(strconv.AppendInt(append(text, ':'), int64(q.Weight), 10))
}

func parseEntry(text string, into *delivery.Queued) (err error) {
	key, rest, _ := strings.Cut(text, ":")
	eventKey, weight, _ := strings.Cut(rest, ":")
	if into.Key, err = strconv.ParseInt(key, 10, 64); err != nil {
		return err
	}
	if into.EventKey, err = strconv.ParseInt(eventKey, 10, 64); err != nil {
		return err
	}
	into.Weight, err = strconv.Atoi(weight)
	return err
}
