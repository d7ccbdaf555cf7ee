package problem

import (
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/postrider-dev/postrider/internal/fault"
)

// From returns what to tell a caller about a failed call, and logs the rest: gRPC's own text names addresses.
func From(err error, log *zap.Logger, about ...zap.Field) *fault.Error {
	if refusal, ok := fault.From(err); ok {
		return refusal
	}
	switch st := status.Convert(err); st.Code() {
	case codes.InvalidArgument: // a generated handler could not convert a path value
		return fault.Invalid("%.300s", st.Message())
	case codes.Canceled:
		return fault.Outage()
	case codes.Unavailable, codes.DeadlineExceeded:
		log.Warn("a service did not answer", append(about, zap.Error(err))...)
		return fault.Outage()
	default:
		log.Error("a call failed", append(about, zap.Error(err))...)
		return fault.New(fault.Internal, "internal error")
	}
}
