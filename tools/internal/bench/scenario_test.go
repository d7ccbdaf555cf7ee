package bench

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBatchRunsOnceBeforeWhatIsComparedWithIt(t *testing.T) {
	t.Parallel()
	for named, want := range map[string]string{
		"kafka":              "batch,kafka",
		"single,kafka,batch": "single,batch,kafka",
		"batch,idle,kafka":   "batch,idle,kafka",
		"relay":              "batch,relay",
		"single":             "single",
	} {
		chosen, err := selectScenarios(strings.Split(named, ","))
		require.NoError(t, err)
		var names []string
		for _, s := range chosen {
			names = append(names, s.name)
		}
		assert.Equal(t, want, strings.Join(names, ","))
	}
}

func TestABrokersVerdictGivesItsShareOfBatch(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "80.0% of batch, at least 50 %", Result{OfHTTP: 0.8, TargetOfHTTP: brokerTarget}.verdict())
	assert.Equal(t, "40.0% of batch, at least 50 %: missed", Result{OfHTTP: 0.4, TargetOfHTTP: brokerTarget}.verdict())
}
