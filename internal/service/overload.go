package service

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/fault"
)

const (
	// maxBytesInFlight bounds the public calls that a service holds at once.
	maxBytesInFlight = 256 << 20
	// CallOverhead stands for a call's goroutines and buffers, so that small calls are bounded too.
	CallOverhead = 32 << 10
	// longestCall is far beyond any call's work. It ends one whose message never arrives.
	longestCall = 5 * time.Minute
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

// cutOffAfter gives a public call a deadline before its message is read, unless it has an earlier one.
func cutOffAfter(limit time.Duration) tap.ServerInHandle {
	return func(ctx context.Context, info *tap.Info) (context.Context, error) {
		if deadline, has := ctx.Deadline(); has && time.Until(deadline) <= limit || !isPublic(info.FullMethodName) {
			return ctx, nil
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		context.AfterFunc(ctx, cancel)
		return ctx, nil
	}
}
