// Package revision owns the current revision of each source. Publishers send
// opaque revisions; numbering them lets the dispatcher tell which is the latest,
// in whatever order it hears of them.
package revision

import (
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Source names what an event is an observation of. No audience has a slash in it.
func Source(audience, subject string) string { return audience + "/" + subject }

// current is the latest revision of a source. A new source has the empty revision, which nobody can send.
type current struct {
	Source, Revision string
	Number           int64
}

// Ledger numbers the revisions of some sources, which its transaction has locked.
type Ledger struct {
	sources map[string]current
	fresh   []*peerv1.Revision
}

// Number returns the revision's number. One that differs from the source's current
// revision takes its event's key, which must have been reserved after Lock.
func (l *Ledger) Number(source, revision string, key int64) *peerv1.Revision {
	if latest := l.sources[source]; latest.Revision == revision {
		return &peerv1.Revision{Source: source, Number: latest.Number}
	}
	numbered := &peerv1.Revision{Source: source, Number: key}
	l.sources[source] = current{Source: source, Revision: revision, Number: key}
	l.fresh = append(l.fresh, numbered)
	return numbered
}

// Fresh returns the revisions that Number found to be new, in order.
func (l *Ledger) Fresh() []*peerv1.Revision { return l.fresh }
