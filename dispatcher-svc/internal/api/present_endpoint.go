package api

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const deadLettered = "dead_lettered"

func endpointStatus(status delivery.Status) string {
	switch status {
	case delivery.Sending, delivery.Held:
		return "in_flight"
	case delivery.Failed, delivery.Cancelled:
		return deadLettered
	default:
		return string(status)
	}
}

func presentEndpointDelivery(record store.Record) *postriderv1.EndpointDelivery {
	shown := &postriderv1.EndpointDelivery{
		Id:                 delivery.ID(record.Key),
		EventId:            record.EventID,
		EventType:          record.EventType,
		EventOccurredAt:    timestamppb.New(record.OccurredAt),
		Status:             endpointStatus(record.Status),
		Attempts:           int32(record.Attempts),
		LastResponseStatus: orNull(int32(record.HTTPStatus)),
		CreatedAt:          stampOrNull(record.CreatedAt),
	}
	if record.Status == delivery.Sending {
		shown.LastAttemptAt = stampOrNull(record.StartedAt)
	} else if len(record.History) > 0 {
		shown.LastAttemptAt = stampOrNull(record.History[len(record.History)-1].FinishedAt)
	}
	if record.Status == delivery.Pending {
		shown.NextAttemptAt = stampOrNull(record.DueAt)
	}
	if shown.GetStatus() == deadLettered {
		shown.DeadLetteredAt = stampOrNull(record.FinishedAt)
	}
	if record.HTTPStatus != 0 {
		shown.LastResponseBody = new("[redacted: response body not persisted]")
	}
	if record.ErrorCode != "" && record.ErrorCode != delivery.CodeHTTP { // a send that was answered did complete
		shown.LastError = new(record.ErrorCode + ": " + explain(record.ErrorCode))
	}
	return shown
}

func explain(code string) string {
	return map[string]string{
		delivery.CodeDNS:                 "the host name did not resolve",
		delivery.CodeTLS:                 "the TLS handshake or the certificate failed",
		delivery.CodeTimeout:             "no answer came in time",
		delivery.CodeTransport:           "the connection failed",
		delivery.CodeDestinationDenied:   "the URL leads to an address that is not allowed",
		delivery.CodeEncryption:          "the signing secret could not be opened",
		delivery.CodeQuotaExceeded:       "the day's quota of events was used up",
		delivery.CodeSourceChanged:       "a newer revision superseded the event",
		delivery.CodeSourceExpired:       "the event expired",
		delivery.CodeSubscriptionChanged: "the endpoint changed before it was sent",
		delivery.CodeSubscriptionRemoved: "the endpoint was deleted before it was sent",
		delivery.CodeTestMode:            "test mode never sends",
		delivery.CodeTooOld:              "it stayed unfinished for 30 days",
	}[code]
}
