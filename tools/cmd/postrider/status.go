package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/terminal"
)

const (
	// countedBacklogs is the most workspaces that CountBacklogs names.
	countedBacklogs = 100
	namesAtOnce     = 8
)

var errNotReady = errors.New("not ready")

func statusCommand() *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use: "status", Short: "Show the services, the backlog and the workspaces in trouble",
		Long: `Show whether each service is ready, how many matches and deliveries wait, and the
workspaces that have an incident or a backlog, or that a limit holds back.
A viewer key is enough.

It shows what it can learn while a service is down, and then exits with 3.
Workspaces in trouble leave the exit code at 0, since their receivers are not yours.`,
		Example: "  postrider status\n  postrider status --json --limit 0", Args: cobra.NoArgs,
	}
	r := newRemote(cmd)
	cmd.Flags().UintVar(&limit, "limit", 20, "show at most `N` workspaces, the worst first; 0 for all")
	cmd.RunE = r.run(func(ctx context.Context, _ []string) error {
		s := readStatus(ctx, r.Client, int(limit))
		if !r.HasAnswered() || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), s.err())
		}
		return cmp.Or(r.showStatus(s), s.err())
	})
	return cmd
}

// status is also the form of --json. A part that could not be read is null.
type status struct {
	// Ready is whether every service and Redis is.
	Ready    bool             `json:"ready"`
	Services []client.Service `json:"services"`
	Backlog  *backlog         `json:"backlog"`
	// Matches counts what has been published and is not a delivery yet.
	Matches    *int64              `json:"matches"`
	Workspaces []troubledWorkspace `json:"workspaces"`
	// MoreWorkspaces is set if others are in trouble than those listed.
	MoreWorkspaces bool `json:"more_workspaces"`
	// Unavailable says why a part could not be read, by its name.
	Unavailable map[string]string `json:"unavailable"`

	failures map[string]error
}

// backlog counts pending and held deliveries.
type backlog struct {
	Waiting    int64 `json:"waiting"`
	Workspaces int   `json:"workspaces"`
	// Truncated is set if only the largest backlogs are counted.
	Truncated bool `json:"truncated"`
}

type troubledWorkspace struct {
	// ID is empty for broadcasts, which a limit can hold back too.
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Open       int64    `json:"open_incidents"`
	Unresolved int64    `json:"unresolved_incidents"`
	Waiting    int64    `json:"waiting"`
	Matches    int64    `json:"matches"`
	HeldBackBy []string `json:"held_back_by"`
}

// readStatus asks for the parts at once, so that a service that hangs is waited for only once.
func readStatus(ctx context.Context, c *client.Client, limit int) status {
	var (
		s         = status{Unavailable: map[string]string{}, failures: map[string]error{}}
		backlogs  *postriderv1.CountBacklogsResponse
		incidents *postriderv1.CountIncidentsResponse
		holds     *postriderv1.ListHoldsResponse
		matches   *postriderv1.CountMatchesResponse
		errs      [5]error
		reads     sync.WaitGroup
	)
	reads.Go(func() { s.Services, errs[0] = c.Services(ctx) })
	reads.Go(func() { backlogs, errs[1] = c.CountBacklogs(ctx, &postriderv1.CountBacklogsRequest{}) })
	reads.Go(func() { incidents, errs[2] = c.CountIncidents(ctx, &postriderv1.CountIncidentsRequest{}) })
	reads.Go(func() { holds, errs[3] = c.ListHolds(ctx, &postriderv1.ListHoldsRequest{}) })
	reads.Go(func() { matches, errs[4] = c.CountMatches(ctx, &postriderv1.CountMatchesRequest{}) })
	reads.Wait()
	for i, part := range []string{"services", "backlog", "incidents", "limits", "matches"} {
		if errs[i] != nil {
			s.failures[part], s.Unavailable[part] = errs[i], errs[i].Error()
		}
	}

	s.Ready = len(s.Services) > 0 && len(s.notReady()) == 0
	if backlogs != nil {
		s.Backlog = &backlog{Workspaces: len(backlogs.GetWaiting()), Truncated: len(backlogs.GetWaiting()) >= countedBacklogs}
		for _, waiting := range backlogs.GetWaiting() {
			s.Backlog.Waiting += waiting
		}
	}
	if matches != nil {
		s.Matches = &matches.Total
	}
	if backlogs != nil || incidents != nil || holds != nil || matches != nil {
		all := worstFirst(incidents, backlogs.GetWaiting(), matches.GetWaiting(), holds)
		shown := min(cmp.Or(limit, len(all)), len(all))
		s.Workspaces, s.MoreWorkspaces = withNames(ctx, c, all[:shown]), shown < len(all) || incidents.GetTruncated()
	}
	return s
}

// worstFirst has the dashboard's order: incidents that nobody has acknowledged, then others, then the backlog.
func worstFirst(incidents *postriderv1.CountIncidentsResponse, waiting, matches map[string]int64, holds *postriderv1.ListHoldsResponse) []troubledWorkspace {
	limits := map[string][]string{}
	for _, hold := range holds.GetHolds() {
		limits[hold.GetWorkspaceId()] = append(limits[hold.GetWorkspaceId()], hold.GetLimit())
	}
	ids := slices.Collect(maps.Keys(limits))
	for _, counts := range []map[string]int64{incidents.GetUnresolved(), waiting, matches} {
		ids = slices.AppendSeq(ids, maps.Keys(counts))
	}
	slices.Sort(ids)
	troubled := []troubledWorkspace{}
	for _, id := range slices.Compact(ids) {
		troubled = append(troubled, troubledWorkspace{
			ID: id, Open: incidents.GetOpen()[id], Unresolved: incidents.GetUnresolved()[id],
			Waiting: waiting[id], Matches: matches[id], HeldBackBy: append([]string{}, limits[id]...),
		})
	}
	slices.SortStableFunc(troubled, func(a, b troubledWorkspace) int {
		return cmp.Or(cmp.Compare(b.Open, a.Open), cmp.Compare(b.Unresolved, a.Unresolved), cmp.Compare(b.Waiting+b.Matches, a.Waiting+a.Matches))
	})
	return troubled
}

// withNames leaves out the workspaces that are being erased, whose counts go last. It gives up on names at the first failure.
func withNames(ctx context.Context, c *client.Client, troubled []troubledWorkspace) []troubledWorkspace {
	var erased sync.Map
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(namesAtOnce)
	for i, t := range troubled {
		if t.ID == "" {
			continue
		}
		reads.Go(func() error {
			w, err := c.GetWorkspace(ctx, &postriderv1.GetWorkspaceRequest{Id: t.ID})
			if troubled[i].Name = w.GetName(); client.Refused(err, fault.NotFound) {
				erased.Store(t.ID, true)
				return nil
			}
			return err
		})
	}
	_ = reads.Wait() // the ids are enough
	return slices.DeleteFunc(troubled, func(t troubledWorkspace) bool {
		_, gone := erased.Load(t.ID)
		return gone
	})
}

func (s status) notReady() (names []string) {
	for _, service := range s.Services {
		if !service.Ready {
			names = append(names, service.Name)
		}
	}
	return names
}

// err gives the exit code. A service that is down comes first, since it explains the other failures.
func (s status) err() error {
	if names := s.notReady(); len(names) > 0 {
		return fmt.Errorf("%w: %s", errNotReady, strings.Join(names, ", "))
	}
	return cmp.Or(s.failures["backlog"], s.failures["incidents"], s.failures["limits"], s.failures["matches"], s.failures["services"])
}

func (r *remote) showStatus(s status) error {
	if r.asJSON {
		return r.showJSON(s)
	}
	var sections [][][]string
	if len(s.Services) > 0 {
		rows := [][]string{{"SERVICE", "STATE"}}
		for _, service := range s.Services {
			state := "ready"
			if !service.Ready {
				state = "not ready: " + cmp.Or(service.Cause, "no answer")
			}
			rows = append(rows, []string{service.Name, state})
		}
		sections = append(sections, rows)
	}
	sections = append(sections, s.summary())
	if len(s.Workspaces) > 0 {
		sections = append(sections, s.workspaceRows())
	}
	for i, rows := range sections {
		if i > 0 {
			fmt.Fprintln(r.cmd.OutOrStdout())
		}
		if err := terminal.Table(r.cmd.OutOrStdout(), rows); err != nil {
			return err
		}
	}
	if s.MoreWorkspaces {
		r.notef("More workspaces are in trouble; --limit 0 shows all that are counted.")
	}
	return nil
}

// summary has a line for each row.
func (s status) summary() (lines [][]string) {
	say := func(format string, args ...any) { lines = append(lines, []string{fmt.Sprintf(format, args...)}) }
	behind := s.Matches != nil && *s.Matches > 0
	if behind {
		say("Backlog: %s waiting for the dispatcher.", english.Plural(int(*s.Matches), "match", "matches"))
	}
	switch b := s.Backlog; {
	case b == nil, b.Waiting == 0 && behind:
	case b.Waiting == 0:
		say("Backlog: no deliveries are waiting.")
	case b.Truncated:
		say("Backlog: %s waiting in the %d workspaces that have the most.", english.Plural(int(b.Waiting), "delivery", "deliveries"), b.Workspaces)
	default:
		say("Backlog: %s waiting, in %s.", english.Plural(int(b.Waiting), "delivery", "deliveries"), english.Plural(b.Workspaces, "workspace", ""))
	}
	for _, part := range slices.Sorted(maps.Keys(s.Unavailable)) {
		say("The %s could not be read: %s", part, s.Unavailable[part])
	}
	if len(s.Unavailable) == 0 && len(s.Workspaces) == 0 {
		say("No workspace is in trouble.")
	}
	return lines
}

func (s status) workspaceRows() [][]string {
	count := func(part string, n int64) string {
		if s.failures[part] != nil {
			return "?"
		}
		return strconv.FormatInt(n, 10)
	}
	rows := [][]string{{"WORKSPACE", "INCIDENTS", "UNACKNOWLEDGED", "WAITING", "MATCHES", "HELD BACK BY", "NAME"}}
	for _, w := range s.Workspaces {
		rows = append(rows, []string{
			cmp.Or(w.ID, "(broadcasts)"), count("incidents", w.Unresolved), count("incidents", w.Open), count("backlog", w.Waiting),
			count("matches", w.Matches), strings.Join(w.HeldBackBy, ","), w.Name,
		})
	}
	return rows
}
