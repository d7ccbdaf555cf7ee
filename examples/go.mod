module github.com/postrider-dev/postrider/examples

go 1.26.7

require (
	github.com/lib/pq v1.12.3
	github.com/postrider-dev/postrider/proto v0.0.0
	github.com/postrider-dev/postrider/sdk/go v0.0.0
	google.golang.org/grpc v1.85.0
)

require (
	buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go v1.36.12-20260825204119-511051f7f437.2 // indirect
	github.com/grpc-ecosystem/grpc-gateway/v2 v2.34.0 // indirect
	golang.org/x/net v0.64.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/genproto/googleapis/api v0.0.0-20261202194610-22e8acf14972 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20261202194610-22e8acf14972 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace (
	github.com/postrider-dev/postrider/proto => ../proto
	github.com/postrider-dev/postrider/sdk/go => ../sdk/go
)
