package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// patience only ends a test that would otherwise hang; no test measures time with it.
const patience = 60 * time.Second

// Await polls until check returns nil, and ends the test with its last error if it never does.
func Await(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(pause)
	}
}

// Await polls a path until its answer has the members, as in Has, and returns that answer.
func (c Client) Await(path string, members JSON) (record gjson.Result) {
	c.t.Helper()
	Await(c.t, func() error {
		answer := c.Get(path)
		// A service that has just restarted may not be reachable yet.
		if answer.Status == http.StatusServiceUnavailable {
			return errors.New(answer.String())
		}
		record = answer.Expect(http.StatusOK)
		return differences(record, members)
	})
	return record
}

func differences(record gjson.Result, members JSON) error {
	var found []error
	for path, value := range members {
		want, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if got := record.Get(path); !got.Exists() || !reflect.DeepEqual(got.Value(), gjson.ParseBytes(want).Value()) {
			found = append(found, fmt.Errorf("%s is [%s], not [%s]", path, got.Raw, want))
		}
	}
	if len(found) == 0 {
		return nil
	}
	return fmt.Errorf("%w\nin %.2000s", errors.Join(found...), record.Raw)
}
