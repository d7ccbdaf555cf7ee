// A gRPC client that publishes one event. It calls the matcher, which serves PublishService.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func main() {
	address := flag.String("matcher", "127.0.0.1:7002", "the matcher's gRPC address")
	workspace := flag.String("workspace", "default", "whom the event is for")
	secure := flag.Bool("tls", false, "connect with TLS")
	flag.Parse()

	transport := insecure.NewCredentials()
	if *secure {
		transport = credentials.NewTLS(nil)
	}
	if err := publish(*address, transport, *workspace); err != nil {
		log.Fatal(err)
	}
}

func publish(address string, transport credentials.TransportCredentials, workspace string) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
	if err != nil {
		return err
	}
	defer conn.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+os.Getenv("POSTRIDER_KEY"))
	accepted, err := postriderv1.NewPublishServiceClient(conn).Publish(ctx, &postriderv1.PublishRequest{
		Type: "order.paid", WorkspaceId: &workspace, Data: []byte(`{"total": 4200}`),
	})
	if err != nil {
		return err
	}
	fmt.Println(accepted.GetId(), "matched", accepted.GetMatched())
	return nil
}
