package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"
)

func expandPath(path string, params []string) (string, error) {
	for _, param := range params {
		start, end := strings.IndexByte(path, '{'), strings.IndexByte(path, '}')+1
		// Any of these would name another route.
		if param == "" || param == "." || param == ".." {
			return "", fmt.Errorf("%s cannot be %q", path[start:end], param)
		}
		path = path[:start] + strings.ReplaceAll(url.QueryEscape(param), "+", "%20") + path[end:]
	}
	return path, nil
}

type field struct {
	name  string
	value any
}

// fieldsOf returns the fields of a request's struct that are not zero.
func fieldsOf(request reflect.Value) (fields []field) {
	for i := range request.NumField() {
		if value := request.Field(i); !value.IsZero() {
			name, _, _ := strings.Cut(request.Type().Field(i).Tag.Get("json"), ",")
			fields = append(fields, field{name, value.Interface()})
		}
	}
	return fields
}

// encodeQuery returns "", or a query that starts with "?".
func encodeQuery(request any) string {
	if request == nil {
		return ""
	}
	query := url.Values{}
	for _, f := range fieldsOf(reflect.ValueOf(request)) {
		switch value := f.value.(type) {
		case []string:
			query[f.name] = value
		case time.Time:
			query.Set(f.name, value.UTC().Format(time.RFC3339Nano))
		default:
			query.Set(f.name, fmt.Sprint(value))
		}
	}
	return strings.TrimSuffix("?"+query.Encode(), "?")
}

// encodeBody walks the request itself, since encoding/json compacts and escapes even a RawMessage.
func encodeBody(request any) ([]byte, error) {
	var body encoder
	err := body.value(request)
	return body.Bytes(), err
}

type encoder struct{ bytes.Buffer }

var ownPackage = reflect.TypeFor[Client]().PkgPath()

func (e *encoder) value(value any) error {
	switch value := value.(type) {
	case optional:
		return e.value(value.content())
	case json.RawMessage:
		return e.raw(value)
	case *json.RawMessage:
		if value != nil {
			return e.raw(*value)
		}
	case []byte:
		return e.raw(value)
	case time.Duration:
		return e.value(value.String())
	}
	switch v := reflect.Indirect(reflect.ValueOf(value)); {
	case v.Kind() == reflect.Struct && v.Type().PkgPath() == ownPackage:
		return e.object(fieldsOf(v))
	case v.Kind() == reflect.Slice && v.Type().Elem().PkgPath() == ownPackage:
		return e.list(v)
	}
	standard := json.NewEncoder(e)
	standard.SetEscapeHTML(false)
	if err := standard.Encode(value); err != nil {
		return err
	}
	e.Truncate(e.Len() - 1) // Encode ends with a newline
	return nil
}

// raw checks the bytes first: text such as `{}, "broadcast": true` would add to the request.
func (e *encoder) raw(text []byte) error {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if !utf8.Valid(text) {
		return errors.New("the bytes are not one JSON value: they are not UTF-8")
	}
	if !json.Valid(text) {
		return fmt.Errorf("the bytes are not one JSON value: %w", json.Unmarshal(text, new(any)))
	}
	e.Write(text)
	return nil
}

func (e *encoder) object(fields []field) error {
	e.WriteByte('{')
	for i, f := range fields {
		if i > 0 {
			e.WriteByte(',')
		}
		e.WriteString(`"` + f.name + `":`)
		if err := e.value(f.value); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return e.WriteByte('}')
}

func (e *encoder) list(items reflect.Value) error {
	e.WriteByte('[')
	for i := range items.Len() {
		if i > 0 {
			e.WriteByte(',')
		}
		if err := e.value(items.Index(i).Interface()); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return e.WriteByte(']')
}
