version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12]
    out: .
    opt: paths=source_relative
  - local: [go, run, google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2]
    out: .
    opt: paths=source_relative
  - local: [go, run, github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.1-0.20250313105119-ba97887b0a25]
    out: .
    opt:
      - paths=source_relative
      - features=size+marshal+unmarshal_unsafe+pool
      - pool=github.com/shoaldb/shoal/node/rpc/peerpb.Batch
