package catalog

//go:generate go tool msgp -file message.go -o message_gen.go -io=false -tests=false -unexported

// settleRequest asks a node to load a version, and to answer once it has no
// transaction that uses an older descriptor of the tables.
type settleRequest struct {
	Format int
	// Incarnation is the run of the node that must answer.
	Incarnation uint64
	Version     uint64
	Tables      []uint32
	// AllTables stands for a list of every table, also the dropped ones.
	AllTables bool
	// Idle also waits for the transactions that now use the newest descriptors.
	Idle bool
}
