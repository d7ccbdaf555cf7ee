package service

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/fault"
)

const (
	// maxBytesInFlight bounds the public calls that a service holds at once.
	maxBytesInFlight = 256 << 20
	// CallOverhead stands for a call's goroutines and buffers, so that small calls are bounded too.
	CallOverhead = 32 << 10
)

func isPublic(fullMethod string) bool { return strings.HasPrefix(fullMethod, "/postrider.v1.") }

// Overloaded is the refusal of a call for which there is no room.
func Overloaded() *fault.Error {
	return fault.New(fault.Unavailable, "too many requests are in progress; try again").After(time.Second)
}

// shedLoad spares the calls between services, which are few and are what drains the work.
func shedLoad(capacity int64) grpc.UnaryServerInterceptor {
	room := semaphore.NewWeighted(capacity)
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		if isPublic(info.FullMethod) {
			weight := int64(CallOverhead + proto.Size(req.(proto.Message)))
			if !room.TryAcquire(weight) {
				return nil, Overloaded()
			}
			defer room.Release(weight)
		}
		return handler(ctx, req)
	}
}
