package chart_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/gateway/internal/dashboard/chart"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestBarsStandAtTheirHoursUnderARoundTop(t *testing.T) {
	t.Parallel()
	hour := time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)
	ago := func(hours int) *timestamppb.Timestamp {
		return timestamppb.New(hour.Add(-time.Duration(hours) * time.Hour))
	}
	charts := chart.Of([]*postriderv1.MetricsHour{
		{Hour: ago(24), Total: 1_000_000},
		{Hour: ago(23), Total: 1},
		{Hour: ago(0), Total: 3000, Delivered: 1500, Failed: 500},
	}, hour.Add(59*time.Minute), 24)

	volume, success, latency := charts[0], charts[1], charts[2]
	require.Len(t, volume.Bars, 2)
	assert.Equal(t, []string{"4,000", "1 Mar 10:00", "2 Mar 10:00"}, []string{volume.Top, volume.From, volume.To})
	assert.Equal(t, []int{0, 23}, []int{volume.Bars[0].X, volume.Bars[1].X})
	assert.Equal(t, []chart.Part{{Class: "quiet", Y: 25, Height: 75}, {Class: "bad", Y: 50, Height: 50}, {Class: "good", Y: 62.5, Height: 37.5}}, volume.Bars[1].Parts)
	require.Len(t, success.Bars, 1, "an hour in which nothing ended has no rate")
	assert.Equal(t, chart.Part{Class: "good", Y: 25, Height: 75}, success.Bars[0].Parts[1])
	assert.Empty(t, latency.Bars)
}
