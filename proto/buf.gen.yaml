version: v2
inputs:
  - directory: .
    paths: [postrider]
plugins:
  - local: protoc-gen-go
    out: .
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: .
    opt: paths=source_relative
  - local: protoc-gen-grpc-gateway
    out: .
    opt: paths=source_relative
  - local: protoc-gen-openapi
    out: .
    opt: base=openapi.base.yaml
    strategy: all
