package plan

//go:generate go tool msgp -unexported -io=false -tests=false -o messages_gen.go

//msgp:tuple request listShape reply diagnostic

// messageFormat is the first byte of a program and of its reply.
const messageFormat = 1

// request is a statement as the owner of its partition gets it.
type request struct {
	Database, Account, SQLMode string
	Schema, Grants, Binding    uint64
	Collation                  uint16

	Strict, NoZeroDate, NoZeroInDate, ErrorForDivisionByZero, NoAutoValueOnZero, FoundRows bool
	AutoIncrementIncrement, AutoIncrementOffset                                            uint64

	Text   []byte
	Stored []bool
	Lists  []listShape
	// Values are encoded by codec.AppendValue.
	Values []byte
}

type listShape struct {
	FirstHole, Width, Rows int
	IsValues               bool
}

type reply struct {
	Declined           bool
	Affected, InsertID uint64
	Generated          bool
	Info               string
	Diagnostics        []diagnostic
}

type diagnostic struct {
	Level          uint8
	Code           int
	State, Message string
}

const (
	levelNote = iota
	levelWarning
	levelError
)
