package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// optional is a flag that fills a request's optional field only when it is given.
type optional[Value any] struct {
	field **Value
	kind  string
	parse func(string) (Value, error)
}

func (o optional[Value]) String() string { return "" }

func (o optional[Value]) Type() string { return o.kind }

func (o optional[Value]) Set(text string) error {
	if text == "" { // in an update, this clears the field
		return nil
	}
	value, err := o.parse(text)
	*o.field = &value
	return err
}

func textFlag(field **string) pflag.Value {
	return optional[string]{field, "string", func(text string) (string, error) { return text, nil }}
}

func numberFlag[Number int32 | int64](field **Number) pflag.Value {
	return optional[Number]{field, "int", func(text string) (Number, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || int64(Number(n)) != n {
			return 0, errors.New("must be a whole number")
		}
		return Number(n), nil
	}}
}

// timeFlag takes a time, a date in UTC, or how long ago.
type timeFlag struct{ field **timestamppb.Timestamp }

func (timeFlag) String() string { return "" }

func (timeFlag) Type() string { return "TIME" }

func (f timeFlag) Set(text string) error {
	at, ok := parseTime(text, time.Now(), -1)
	if !ok {
		return errors.New("must be how long ago, such as 90m or 2d, or a time such as 2026-03-01T08:00:00Z")
	}
	*f.field = timestamppb.New(at)
	return nil
}

// expiryFlag takes a time, a date in UTC, or how long from now.
type expiryFlag struct{ timeFlag }

func (f expiryFlag) Set(text string) error {
	at, ok := parseTime(text, time.Now(), +1)
	if !ok {
		return errors.New("must be how long from now, such as 12h or 90d, a date, or a time such as 2030-03-01T08:00:00Z")
	}
	*f.field = timestamppb.New(at)
	return nil
}

// parseTime counts a length of time back from now if direction is -1, and on from it if it is +1.
func parseTime(text string, now time.Time, direction int) (_ time.Time, ok bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, direction*int(days)), true
	}
	length, err := time.ParseDuration(text)
	return now.Add(time.Duration(direction) * length), err == nil && length >= 0
}

type durationFlag struct{ field **durationpb.Duration }

func (durationFlag) String() string { return "" }

func (durationFlag) Type() string { return "DURATION" }

func (f durationFlag) Set(text string) error {
	length, err := time.ParseDuration(text)
	if err != nil {
		return errors.New("must be a duration, such as 10m or 24h")
	}
	*f.field = durationpb.New(length)
	return nil
}

// jsonFlag leaves its field empty for an empty text.
type jsonFlag struct{ field *[]byte }

func (jsonFlag) String() string { return "" }

func (jsonFlag) Type() string { return "JSON" }

func (f jsonFlag) Set(text string) error {
	if text == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return fmt.Errorf(`must be JSON, such as '{"total": {"$gte": 500}}': %w`, err)
	}
	*f.field = []byte(text)
	return nil
}

type headerFlag struct{ field *map[string]string }

func (headerFlag) String() string { return "" }

func (headerFlag) Type() string { return "'NAME: VALUE'" }

func (f headerFlag) Set(text string) error {
	name, value, found := strings.Cut(text, ":")
	if !found && text != "" {
		return errors.New("must be a name, a colon and a value")
	}
	if *f.field == nil {
		*f.field = map[string]string{}
	}
	if found {
		(*f.field)[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return nil
}

// maskOf names the fields whose flags were given. paths goes from a flag to its field.
func maskOf(flags *pflag.FlagSet, paths map[string]string) (*fieldmaskpb.FieldMask, error) {
	mask := &fieldmaskpb.FieldMask{}
	flags.Visit(func(flag *pflag.Flag) {
		if path, changes := paths[flag.Name]; changes && !slices.Contains(mask.GetPaths(), path) {
			mask.Paths = append(mask.Paths, path)
		}
	})
	if len(mask.GetPaths()) == 0 {
		return nil, usageErrorf("name something to change: --%s", strings.Join(slices.Sorted(maps.Keys(paths)), ", --"))
	}
	return mask, nil
}

// exactArgs is cobra.ExactArgs with an error that shows what the arguments are.
func exactArgs(count int) cobra.PositionalArgs { return argsBetween(count, count) }

const anyNumber = math.MaxInt

func argsBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("write it as: %s", cmd.UseLine())
		}
		return nil
	}
}
