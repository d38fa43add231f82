package wire

import (
	"encoding/binary"
	"net"
)

// Flush sends the rows so far, between two rows, so that a slow statement can show its progress.
func (r *Results) Flush() error {
	if r.cursor != nil {
		return nil
	}
	return r.out.flush()
}

// Refuse sends an error in place of the greeting, and closes the connection.
// No capabilities have been agreed yet, so the error goes without a SQLSTATE.
func Refuse(client net.Conn, number uint16, message string) {
	const errorHeader = 0xFF
	packet := binary.LittleEndian.AppendUint32(nil, uint32(3+len(message)))
	packet = binary.LittleEndian.AppendUint16(append(packet, errorHeader), number)
	_, _ = client.Write(append(packet, message...)) // A client that has gone needs no reason.
	_ = client.Close()
}
