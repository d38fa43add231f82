package wire

import (
	"context"
	"errors"
	"fmt"
)

// Error is an error as a MySQL client sees it.
type Error struct {
	Number  uint16
	State   string // SQLSTATE, five characters
	Message string
}

// Errorf makes an Error.
func Errorf(number uint16, state, format string, args ...any) *Error {
	return &Error{Number: number, State: state, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	return fmt.Sprintf("ERROR %d (%s): %s", e.Number, e.State, e.Message)
}

var (
	// ErrHangUp is how a session closes the connection without answering the
	// statement. It is the only honest reply when a commit's outcome is unknown.
	ErrHangUp = errors.New("wire: hang up")

	// ErrInterrupted is the cause with which Conn.Interrupt cancels a command.
	ErrInterrupted = Errorf(1317, "70100", "Query execution was interrupted")

	// ErrConnectionClosed is the cause with which a command is cancelled when
	// either side closes the connection.
	ErrConnectionClosed = errors.New("wire: connection closed")
)

const generalState = "HY000"

var (
	errBadHandshake   = Errorf(1043, "08S01", "Bad handshake")
	errUnknownCommand = Errorf(1047, "08S01", "Unknown command")
	errPacketTooLarge = Errorf(1153, "08S01", "Got a packet bigger than 'max_allowed_packet' bytes")
	errOutOfOrder     = Errorf(1156, "08S01", "Got packets out of order")
	errUncompress     = Errorf(1157, "08S01", "Couldn't uncompress communication packet")
	errOldClient      = Errorf(1251, "08004", "Client does not support authentication protocol requested by server; consider upgrading MySQL client")
	errTooManyParams  = Errorf(1390, generalState, "Prepared statement contains too many placeholders")
	errMalformed      = Errorf(1835, generalState, "Malformed communication packet.")
	errNoLocalFiles   = Errorf(3948, "42000", "Loading local data is disabled; this must be enabled on both the client and server sides")
)

// clientError chooses what a client is told about err.
func clientError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if errors.Is(err, context.Canceled) {
		return ErrInterrupted
	}
	return &Error{Number: 1105, State: generalState, Message: err.Error()}
}
