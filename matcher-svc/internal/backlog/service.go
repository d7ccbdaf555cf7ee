package backlog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const namedWorkspaces = 100

// Service implements postriderv1.BacklogServiceServer.
type Service struct {
	postriderv1.UnimplementedBacklogServiceServer

	Backlog *Backlog
}

// CountMatches implements postriderv1.BacklogServiceServer.
func (s *Service) CountMatches(context.Context, *postriderv1.CountMatchesRequest) (*postriderv1.CountMatchesResponse, error) {
	s.Backlog.mu.Lock()
	lanes := maps.Clone(s.Backlog.state.lanes)
	s.Backlog.mu.Unlock()

	reply := &postriderv1.CountMatchesResponse{Waiting: map[string]int64{}}
	for _, id := range slices.SortedFunc(maps.Keys(lanes), func(a, b string) int { return cmp.Compare(lanes[b].total(), lanes[a].total()) }) {
		waiting := int64(max(lanes[id].total(), 0))
		reply.Total += waiting
		if waiting > 0 && id != index.Broadcast && len(reply.Waiting) < namedWorkspaces {
			reply.Waiting[id] = waiting
		}
	}
	return reply, nil
}
