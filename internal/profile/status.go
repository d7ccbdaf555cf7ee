package profile

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The statuses of a failed attempt that a profile can name.
const (
	firstStatus = 300
	lastStatus  = 599
)

// StatusSet is a set of HTTP statuses. The zero value is empty.
type StatusSet struct {
	has [lastStatus - firstStatus + 1]bool
}

// Has reports whether status is in the set.
func (s StatusSet) Has(status int) bool {
	return status >= firstStatus && status <= lastStatus && s.has[status-firstStatus]
}

// statuses reads "none", a list such as [410, 5xx], or text such as "4xx but 408, 429".
func statuses(v value) (StatusSet, error) {
	var set StatusSet
	text := v.text()
	if v.node.Kind == yaml.SequenceNode {
		items, err := listOf(statusText)(v)
		if err != nil || len(items) == 0 {
			return set, err
		}
		text = strings.Join(items, ",")
	}
	if text == "none" {
		return set, nil
	}
	included, excluded, hasExceptions := strings.Cut(text, " but ")
	if !set.mark(included, true) || hasExceptions && !set.mark(excluded, false) {
		return set, v.errorf("want statuses from 300 to 599, such as [404, 410], `4xx but 408, 429` or none, found %q", text)
	}
	return set, nil
}

func statusText(v value) (string, error) {
	if v.text() == "" {
		return "", v.want("a status such as 410 or 4xx")
	}
	return v.text(), nil
}

// mark puts a comma-separated list of statuses and classes in or out, and reports whether it was valid.
func (s *StatusSet) mark(list string, in bool) bool {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		width := 1
		if class, ok := strings.CutSuffix(item, "xx"); ok {
			item, width = class+"00", 100
		}
		first, err := strconv.Atoi(item)
		if err != nil || first < firstStatus || first > lastStatus {
			return false
		}
		for i := range width {
			s.has[first-firstStatus+i] = in
		}
	}
	return true
}
