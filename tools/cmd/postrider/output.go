package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/apijson"
	"github.com/postrider-dev/postrider/internal/paging"
	"github.com/postrider-dev/postrider/tools/internal/terminal"
)

// show prints the API's answer as JSON, or else the rows as a table.
func (r *remote) show(answer proto.Message, rows ...[]string) error {
	if !r.asJSON {
		return terminal.Table(r.cmd.OutOrStdout(), rows)
	}
	text, err := apijson.Marshal(answer)
	if err != nil {
		return err
	}
	return r.println(terminal.JSON(text))
}

// showFields is show for one record's names and values. It leaves out the fields that are blank.
func (r *remote) showFields(answer proto.Message, fields [][]string) error {
	return r.show(answer, slices.DeleteFunc(fields, func(field []string) bool { return field[1] == "" })...)
}

func (r *remote) showJSON(value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return r.println(terminal.JSON(text))
}

func (r *remote) println(safe string) error {
	_, err := fmt.Fprintln(r.cmd.OutOrStdout(), safe)
	return err
}

// notef prints a line to stderr, apart from the output that a script reads.
func (r *remote) notef(format string, args ...any) {
	fmt.Fprintln(r.cmd.ErrOrStderr(), terminal.Line(fmt.Sprintf(format, args...)))
}

// listing is a list's pages, and how to show its records.
type listing[Page interface {
	proto.Message
	GetNextOffset() string
}, Record any] struct {
	fetch   func(limit *int32, offset string) (Page, error)
	records func(Page) []Record
	heading []string
	row     func(Record) []string
	// empty is what to say when there are none.
	empty string
}

// show prints up to limit records, or all if it is zero, as one page.
func (l listing[Page, Record]) show(r *remote, limit int) error {
	all, err := l.collect(limit)
	if err != nil {
		return err
	}
	if len(l.records(all)) == 0 && !r.asJSON {
		r.notef("%s", l.empty)
		return nil
	}
	rows := [][]string{l.heading}
	for _, record := range l.records(all) {
		rows = append(rows, l.row(record))
	}
	if err := r.show(all, rows...); err != nil || r.asJSON || all.GetNextOffset() == "" {
		return err
	}
	r.notef("There are more; --limit 0 shows them all.")
	return nil
}

func (l listing[Page, Record]) collect(limit int) (all Page, err error) {
	size := func() *int32 {
		if limit == 0 {
			return new(int32(paging.MaxLimit))
		}
		return new(int32(min(limit-len(l.records(all)), paging.MaxLimit)))
	}
	for all, err = l.fetch(size(), ""); err == nil && all.GetNextOffset() != "" && *size() > 0; {
		var page Page
		if page, err = l.fetch(size(), all.GetNextOffset()); err == nil {
			all.ProtoReflect().Clear(all.ProtoReflect().Descriptor().Fields().ByName("next_offset"))
			proto.Merge(all, page)
		}
	}
	return all, err
}

// withList makes a group of commands list its records, by itself or as "list".
func (r *remote) withList(group *cobra.Command, limit int, flags func(*pflag.FlagSet), list func(ctx context.Context, limit int) error) {
	named := &cobra.Command{Use: "list", Short: "List them, newest first", Example: "  postrider " + group.Name() + " list --limit 10 --json"}
	most := uint(limit)
	for _, cmd := range []*cobra.Command{group, named} {
		cmd.Args, cmd.RunE = cobra.NoArgs, r.run(func(ctx context.Context, _ []string) error { return list(ctx, int(most)) })
		cmd.Flags().UintVar(&most, "limit", most, "show at most `N`; 0 for all")
		flags(cmd.Flags())
	}
	group.AddCommand(named)
}

func when(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return at.AsTime().Format(time.RFC3339)
}

// orBlank writes an optional value.
func orBlank[Value any](value *Value) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}
