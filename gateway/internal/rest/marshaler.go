package rest

import (
	"io"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/apijson"
)

// marshaler puts apijson behind grpc-gateway's interface.
type marshaler struct{}

func (marshaler) ContentType(any) string { return "application/json" }

func (marshaler) Marshal(message any) ([]byte, error) {
	text, err := apijson.Marshal(message.(proto.Message))
	return append(text, '\n'), err
}

func (marshaler) Unmarshal(data []byte, message any) error {
	return apijson.Unmarshal(data, message.(proto.Message))
}

// NewDecoder is only given the body that prepareRequest made.
func (marshaler) NewDecoder(r io.Reader) runtime.Decoder { return r.(*body) }

func (m marshaler) NewEncoder(w io.Writer) runtime.Encoder {
	return runtime.EncoderFunc(func(message any) error {
		text, err := m.Marshal(message)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	})
}
