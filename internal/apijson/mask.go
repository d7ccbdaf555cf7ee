package apijson

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
)

// Mask returns a message's update_mask, or nil. Changing it changes the message.
func Mask(message proto.Message) *fieldmaskpb.FieldMask {
	reflected := message.ProtoReflect()
	fd := planOf(reflected).mask
	if fd == nil || !reflected.Has(fd) {
		return nil
	}
	mask, _ := reflected.Get(fd).Message().Interface().(*fieldmaskpb.FieldMask)
	return mask
}

// selection is the part of a message to write. The zero value is all of it.
type selection struct {
	partial bool
	// mask is nil to select the fields that are set.
	mask *fieldmaskpb.FieldMask
}

func selectionOf(message protoreflect.Message) selection {
	return selection{partial: planOf(message).mask != nil, mask: Mask(message.Interface())}
}

// member reports whether a field is selected, and which part of it.
func (s selection) member(name string, set bool) (within selection, included bool) {
	if !s.partial {
		return s, true
	}
	if s.mask == nil {
		return s, set
	}
	var below []string
	for _, path := range s.mask.GetPaths() {
		if path == name {
			return selection{}, true
		}
		if rest, ok := strings.CutPrefix(path, name+"."); ok {
			below = append(below, rest)
		}
	}
	return selection{partial: true, mask: &fieldmaskpb.FieldMask{Paths: below}}, len(below) > 0
}
