package rpc

import (
	"google.golang.org/grpc/mem"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
)

// buffers hold encoded batches until gRPC has written them.
var buffers = mem.NewTieredBufferPool(4<<10, 16<<10, 64<<10, 2*maxBatchBytes)

// codec encodes batches, the only message of the protocol, without reflection.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	batch := v.(*peerpb.Batch)
	size := batch.SizeVT()
	if mem.IsBelowBufferPoolingThreshold(size) {
		data := make([]byte, size)
		_, err := batch.MarshalToSizedBufferVT(data)
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	}
	data := buffers.Get(size)
	_, err := batch.MarshalToSizedBufferVT(*data)
	return mem.BufferSlice{mem.NewBuffer(data, buffers)}, err
}

// Unmarshal makes one copy of the batch, into which all its payloads point.
// That copy is never reused, since handlers may keep what they are given.
func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	return v.(*peerpb.Batch).UnmarshalVTUnsafe(data.Materialize())
}
