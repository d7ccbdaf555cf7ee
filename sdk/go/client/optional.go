package client

import "encoding/json"

// Optional is a field of a request that can be left out, null or a value. The zero Optional is left out.
type Optional[T any] struct {
	value     T
	set, null bool
}

// Set returns a field that is sent, even as false, 0 or "".
func Set[T any](value T) Optional[T] { return Optional[T]{value: value, set: true} }

// Null returns a field that is sent as null, which in an update removes its value. For a field of type any, use Null[any]().
func Null[T any]() Optional[T] { return Optional[T]{set: true, null: true} }

// Get returns the value, and whether there is one.
func (o Optional[T]) Get() (T, bool) { return o.value, o.set && !o.null }

// MarshalJSON implements json.Marshaler.
func (o Optional[T]) MarshalJSON() ([]byte, error) { return json.Marshal(o.content()) }

// UnmarshalJSON implements json.Unmarshaler.
func (o *Optional[T]) UnmarshalJSON(text []byte) error {
	*o = Optional[T]{set: true, null: string(text) == "null"}
	return json.Unmarshal(text, &o.value)
}

// optional is any Optional. Its content is nil for null.
type optional interface{ content() any }

func (o Optional[T]) content() any {
	if value, ok := o.Get(); ok {
		return value
	}
	return nil
}
