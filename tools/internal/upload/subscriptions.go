package upload

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/exportfile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/jsonfile"
)

// Subscriptions imports files. Workspace is for the items that name none.
type Subscriptions struct {
	Client    *client.Client
	Workspace string
	DryRun    bool
	Retry     Retry
}

// batchWorkspaces is the most workspaces that one request may have.
const batchWorkspaces = 100

// Imported is what has gone in.
type Imported struct {
	// IDs are those of the subscriptions, in order.
	IDs        []string
	Workspaces int
}

// located is an item of the file.
type located[Item proto.Message] struct {
	item       Item
	line, size int
}

type importFile struct {
	subscriptions []located[*postriderv1.ImportedSubscription]
	workspaces    []located[*postriderv1.ImportedWorkspace]
	signingKeys   []located[*postriderv1.ImportedSigningKey]
}

type importBatch struct {
	request *postriderv1.ImportSubscriptionsRequest
	// lines has each item's line, by the name of its list.
	lines map[string][]int
	size  int
	// newWorkspaces counts those that no earlier batch has.
	newWorkspaces int
}

// Import checks the whole file before it changes anything.
func (s Subscriptions) Import(ctx context.Context, file io.Reader) (Imported, error) {
	read, err := s.read(file)
	if err != nil {
		return Imported{}, err
	}
	batches := read.batches()
	if s.DryRun || len(batches) > 1 {
		if checked, err := s.send(ctx, batches, true); err != nil {
			return Imported{}, err
		} else if s.DryRun {
			return checked, nil
		}
	}
	return s.send(ctx, batches, false)
}

func (s Subscriptions) read(file io.Reader) (read importFile, err error) {
	lineOf := map[[2]string]int{}
	for item, err := range jsonfile.Items(file, exportfile.Subscriptions, exportfile.Workspaces, exportfile.SigningKeys) {
		var id string
		switch {
		case err != nil:
		case item.List == exportfile.Workspaces:
			workspace := &postriderv1.ImportedWorkspace{}
			err = decodeInto(&read.workspaces, item, workspace)
			id = workspace.GetId()
		case item.List == exportfile.SigningKeys:
			err = decodeInto(&read.signingKeys, item, &postriderv1.ImportedSigningKey{})
		default:
			subscription := &postriderv1.ImportedSubscription{}
			err = decodeInto(&read.subscriptions, item, subscription)
			id, subscription.WorkspaceId = subscription.GetId(), cmp.Or(subscription.GetWorkspaceId(), s.Workspace)
		}
		key := [2]string{item.List, id}
		if err == nil && id != "" && lineOf[key] > 0 {
			err = fmt.Errorf("id: line %d has it too; keep one", lineOf[key])
		}
		if err != nil {
			return read, &LineError{Line: item.Line, Err: err}
		}
		lineOf[key] = item.Line
	}
	return read, nil
}

func decodeInto[Item proto.Message](list *[]located[Item], raw jsonfile.Item, item Item) error {
	*list = append(*list, located[Item]{item, raw.Line, len(raw.JSON)})
	return raw.Decode(item)
}

func addTo[Item proto.Message](b *importBatch, name string, list *[]Item, next located[Item]) {
	*list, b.lines[name], b.size = append(*list, next.item), append(b.lines[name], next.line), b.size+next.size
}

// batches gives each batch the workspaces of its subscriptions, so that a dry run can check it by itself.
// Workspaces first go in in the file's order, which their list then keeps.
func (f importFile) batches() (batches []*importBatch) {
	var batch *importBatch
	makeRoom := func() {
		if batch == nil || len(batch.request.GetSubscriptions()) == batchItems || len(batch.request.GetWorkspaces()) == batchWorkspaces || batch.size >= batchBytes {
			batch = &importBatch{request: &postriderv1.ImportSubscriptionsRequest{}, lines: map[string][]int{}}
			batches = append(batches, batch)
		}
	}
	indexOf, added := map[string]int{}, 0
	for i, w := range f.workspaces {
		indexOf[w.item.GetId()] = i
	}
	addWorkspaces := func(count int) {
		for ; added < count; added++ {
			makeRoom()
			addTo(batch, exportfile.Workspaces, &batch.request.Workspaces, f.workspaces[added])
			batch.newWorkspaces++
		}
	}
	for _, key := range f.signingKeys { // they are refused once a subscription signs with others
		makeRoom()
		addTo(batch, exportfile.SigningKeys, &batch.request.SigningKeys, key)
	}
	for _, subscription := range f.subscriptions {
		i, listed := indexOf[subscription.item.GetWorkspaceId()]
		if listed {
			addWorkspaces(i + 1)
		}
		if makeRoom(); listed && !slices.Contains(batch.request.GetWorkspaces(), f.workspaces[i].item) {
			addTo(batch, exportfile.Workspaces, &batch.request.Workspaces, f.workspaces[i])
		}
		addTo(batch, exportfile.Subscriptions, &batch.request.Subscriptions, subscription)
	}
	addWorkspaces(len(f.workspaces))
	return batches
}

func (s Subscriptions) send(ctx context.Context, batches []*importBatch, dryRun bool) (done Imported, err error) {
	for _, batch := range batches {
		batch.request.DryRun = dryRun
		keyed := s.Client.With(auth.IdempotencyKeyHeader, rand.Text())
		uncertain, err := s.Retry.Do(ctx, keyed, func() error {
			reply, err := keyed.ImportSubscriptions(ctx, batch.request)
			done.IDs = append(done.IDs, reply.GetIds()...)
			return err
		})
		if problem, refused := errors.AsType[*client.Problem](err); refused && refusedItem.MatchString(problem.Detail) {
			problem.Detail = batch.byLine(problem.Detail)
			return done, problem
		} else if err != nil {
			lines := slices.Concat(slices.Collect(maps.Values(batch.lines))...)
			return done, newLineError(slices.Min(lines), err, len(lines), uncertain && !dryRun)
		}
		done.Workspaces += batch.newWorkspaces
	}
	return done, nil
}

var refusedItem = regexp.MustCompile(`(subscriptions|workspaces|signing_keys)\[(\d+)\]\.?`)

// byLine names the items of a refusal by their lines in the file.
func (b *importBatch) byLine(detail string) string {
	return refusedItem.ReplaceAllStringFunc(detail, func(item string) string {
		parts := refusedItem.FindStringSubmatch(item)
		lines := b.lines[parts[1]]
		switch index, _ := strconv.Atoi(parts[2]); {
		case index >= len(lines):
			return item
		case strings.HasSuffix(item, "."):
			return fmt.Sprintf("line %d: ", lines[index])
		default:
			return fmt.Sprintf("line %d", lines[index])
		}
	})
}
