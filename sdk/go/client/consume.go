package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

const (
	// pullWait is under the idle timeout of the usual proxies.
	pullWait = 20 * time.Second
	// pause keeps an outage, or a server that does not wait, from causing a tight loop.
	pause = time.Second
	// ackEvery is how long handled deliveries gather before they are acknowledged.
	ackEvery = time.Second
	// lastAckTimeout is how long a loop that is stopping tries to acknowledge.
	lastAckTimeout = 10 * time.Second
)

// ConsumeOptions are the settings of [Client.Consume].
type ConsumeOptions struct {
	// Max is the most deliveries that one pull takes: 10 by default.
	Max int
	// Lease is the time for handling all the deliveries of one pull: a minute by default.
	Lease time.Duration
	// OnError is told of the failures that the loop goes on after. By default they go to slog.
	OnError func(error)
}

// Header returns the headers as postrider.Verify takes them.
func (d PulledDelivery) Header() http.Header {
	header := make(http.Header, len(d.Headers))
	for name, value := range d.Headers {
		header.Set(name, value)
	}
	return header
}

// Consume hands a pull subscription's deliveries to handle, one at a time, and acknowledges those for which it
// returns nil. The others come again after their lease.
//
// It outlasts any outage, and returns an error that waiting cannot mend, such as a revoked key. When ctx ends, it
// acknowledges what has been handled and returns nil.
func (c *Client) Consume(ctx context.Context, id string, options ConsumeOptions, handle func(context.Context, PulledDelivery) error) error {
	options.Max, options.Lease = cmp.Or(options.Max, 10), cmp.Or(options.Lease, time.Minute)
	if options.OnError == nil {
		options.OnError = func(err error) {
			slog.Warn("postrider: consuming goes on after an error", "subscription", id, "error", err)
		}
	}
	loop := &consumer{ConsumeOptions: options, client: c.With(WithIdempotencyKey("")), id: id, handle: handle}
	defer func() {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastAckTimeout)
		defer cancel()
		if err := loop.ack(last); err != nil {
			options.OnError(err)
		}
	}()
	for ctx.Err() == nil {
		var failure *Error
		switch err := loop.round(ctx); {
		case err == nil, ctx.Err() != nil:
		case errors.As(err, &failure) && (failure.Status == 0 || failure.Status == http.StatusTooManyRequests || failure.Status >= http.StatusInternalServerError):
			options.OnError(err)
			_ = sleep(ctx, min(failure.RetryAfter, longestRetryAfter)+jitter(pause)) // the loop checks ctx
		default:
			return err
		}
	}
	return nil
}

type consumer struct {
	ConsumeOptions
	client *Client
	id     string
	handle func(context.Context, PulledDelivery) error
	// handled are not acknowledged yet. They are kept through an outage.
	handled []string
}

// round acknowledges the last pull's deliveries, and handles the next one's.
func (c *consumer) round(ctx context.Context) error {
	if err := c.ack(ctx); err != nil {
		return err
	}
	began := time.Now()
	pulled, err := c.client.Pull(ctx, c.id, PullRequest{Max: Set(c.Max), Wait: Set(pullWait), Lease: Set(c.Lease)})
	if err != nil {
		return err
	}
	if len(pulled.Deliveries) == 0 {
		return sleep(ctx, pause-time.Since(began))
	}
	// The lease is timed here, since the server's clock may differ.
	received, acked := time.Now(), time.Now()
	for i, delivery := range pulled.Deliveries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if time.Since(received) >= c.Lease {
			c.OnError(fmt.Errorf("the lease ended before %d deliveries were handled; raise Lease or lower Max", len(pulled.Deliveries)-i))
			break
		}
		if err := c.handle(ctx, delivery); err != nil {
			c.OnError(fmt.Errorf("handle %s: %w", delivery.ID, err))
		} else {
			c.handled = append(c.handled, delivery.ID)
		}
		if time.Since(acked) >= ackEvery {
			// An outage must not hold up the deliveries in hand. The next round tries again, and reports it.
			_ = c.ack(ctx, WithRetries(0))
			acked = time.Now()
		}
	}
	return nil
}

func (c *consumer) ack(ctx context.Context, options ...Option) error {
	if len(c.handled) == 0 {
		return nil
	}
	answer, err := c.client.Ack(ctx, c.id, AckRequest{DeliveryIDs: c.handled}, options...)
	if err != nil {
		return err
	}
	c.handled = nil
	if len(answer.Ignored) > 0 {
		c.OnError(fmt.Errorf("the lease of %v ended before they were acknowledged, so they may come again", answer.Ignored))
	}
	return nil
}
