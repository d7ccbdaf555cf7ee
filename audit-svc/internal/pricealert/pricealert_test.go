package pricealert

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func TestAMailGivesBothPricesAndKeepsTheProductOnOneLine(t *testing.T) {
	t.Parallel()
	noon := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	m := renderMail(&peerv1.PriceAlerts{
		ProductId: "head\r\nphones", Price: "249.99", Currency: "EUR", ObservedAt: timestamppb.New(noon), ExpiresAt: timestamppb.New(noon.Add(time.Hour)),
	}, &peerv1.PriceAlert{Id: "alert_1", WatchId: "wl_1", Email: "ann@example.com", TargetPrice: "250"})

	assert.Equal(t, "head phones is now 249.99 EUR", m.Subject)
	for _, part := range []string{"under your target of 250 EUR.", "seen on 2 Mar 2026 12:00 UTC", "after 2 Mar 2026 13:00 UTC", "/v1/watchlists/wl_1"} {
		assert.Contains(t, m.Body, part)
	}
}
