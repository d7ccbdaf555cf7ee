package incident

import (
	"context"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// RunMail addresses notices and moves them to the mail queue until ctx ends.
func (d *Desk) RunMail(ctx context.Context) error {
	return d.follow(ctx, byMail, d.mailWanted, func(ctx context.Context, notices []notice) error {
		var subscriptionIDs []string
		for _, n := range notices {
			subscriptionIDs = append(subscriptionIDs, n.SubscriptionID)
		}
		contacts, err := d.contacts(ctx, subscriptionIDs...)
		if err != nil {
			return err
		}
		for _, n := range notices {
			if err := d.post(ctx, n, contacts[n.SubscriptionID]); err != nil {
				return err
			}
		}
		return nil
	})
}

// post makes a replica with the same notice wait for this one, so mail is enqueued once and in order.
func (d *Desk) post(ctx context.Context, n notice, to *peerv1.Contact) error {
	return d.DB.InTx(ctx, func(ctx context.Context) error {
		mine, err := d.settle(ctx, byMail, n)
		if err != nil || !mine || to == nil {
			return err
		}
		return d.Mail.Enqueue(ctx, letter(n, to))
	})
}
