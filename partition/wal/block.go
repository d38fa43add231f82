package wal

import (
	"encoding/binary"
	"hash/crc32"
)

// A block is a header and the frames that were synced together:
//
//	checksum u32 | offset u64 | length of the frames u64 | frames
//
// The checksum covers all that follows it and starts from the segment's salt.
// So neither what a recycled file held before, nor a row that imitates a block, passes for one.
const headerBytes = 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sealBlock fills in the header of a block that starts at offset.
func sealBlock(block []byte, offset Offset, salt uint32) {
	binary.LittleEndian.PutUint64(block[4:], uint64(offset))
	binary.LittleEndian.PutUint64(block[12:], uint64(len(block)-headerBytes))
	binary.LittleEndian.PutUint32(block, crc32.Update(salt, castagnoli, block[4:]))
}

// openBlock returns the frames of the block that data starts with, if it is whole and belongs at offset.
func openBlock(data []byte, offset Offset, salt uint32) (frames []byte, ok bool) {
	if len(data) < headerBytes || Offset(binary.LittleEndian.Uint64(data[4:])) != offset {
		return nil, false
	}
	length := binary.LittleEndian.Uint64(data[12:])
	if length == 0 || length > uint64(len(data)-headerBytes) {
		return nil, false
	}
	block := data[:headerBytes+length]
	return block[headerBytes:], binary.LittleEndian.Uint32(block) == crc32.Update(salt, castagnoli, block[4:])
}
