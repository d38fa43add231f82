package exec

import (
	"context"
	"time"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/wire"
)

// Statement is a Select, an Insert, an Update or a Delete.
type Statement interface {
	run(e *Env) error
	// home returns the one partition that holds the rows to be written, if that is known beforehand.
	home(e *Env) (layout.Partition, bool)
}

// Program is a statement that is ready to run, on many connections at once.
type Program struct {
	statement    Statement
	slots, lists int
}

// Program completes the statement whose expressions b made.
func (b *Builder) Program(s Statement) *Program { return &Program{s, b.slots, b.lists} }

// Args are the values that one run of a program is given.
type Args struct {
	// Params is overwritten with each row of a list in turn.
	Params []codec.Value
	Lists  []List
}

// List is Rows rows of values for the Width parameters from First on.
type List struct {
	First, Width, Rows int
	Values             []codec.Value
}

// Result is what a statement did.
type Result struct {
	// HasRows says that the statement began a result with columns, and wrote Rows rows.
	HasRows bool
	Rows    uint64
	// Affected, InsertID and Info are for the client's OK.
	Affected, InsertID uint64
	Info               string
	// Generated says that InsertID is the new LAST_INSERT_ID().
	Generated bool
}

// runState is what a program works on.
type runState struct {
	args       Args
	out        *wire.Results
	autocommit bool
	result     Result
	// writes says that the statement changes data, so that strict mode applies to its expressions.
	writes bool
	err    error

	slots []codec.Value
	// generation changes with the parameters, and listGeneration with those that an In may use.
	generation, listGeneration uint64
	lists                      []inState
	query                      queryState
	started                    codec.Value
}

func (r *runState) reset() { r.started = codec.Null }

func (e *Env) load(p *Program, args Args) {
	e.args, e.result, e.writes, e.err = args, Result{}, true, nil
	e.slots = e.newRow(p.slots)
	e.generation++
	e.listGeneration = e.generation
	for len(e.lists) < p.lists {
		e.lists = append(e.lists, inState{})
	}
}

// unload lets go of the arguments, and of all that is large.
func (e *Env) unload() {
	e.args, e.out, e.slots = Args{}, nil, nil
	for i := range e.lists {
		e.lists[i].tuples = emptied(e.lists[i].tuples)
	}
	e.query.reset()
}

// keptElements bounds each slice or map that an idle connection holds on to.
const keptElements = 1024

func emptied[T any](s []T) []T {
	if cap(s) > keptElements {
		return nil
	}
	clear(s)
	return s[:0]
}

// Run runs a program as the statement that Begin started, and flushes it. A query
// begins a result on out, and leaves it to the caller to end. With autocommit, the
// statement must be the only one of its transaction.
func (e *Env) Run(p *Program, args Args, autocommit bool, out *wire.Results) (Result, error) {
	e.load(p, args)
	defer e.unload()
	e.autocommit, e.out = autocommit, out
	err := p.statement.run(e)
	if err == nil && len(e.written) > 0 {
		err = e.Flush()
	}
	return e.result, err
}

// Home returns the partition in which a program would lock and write, if there is just one and
// the arguments tell which. It comes before Begin, needs no transaction and raises no warnings.
func (e *Env) Home(p *Program, args Args) (layout.Partition, bool) {
	warn, note := e.Warn, e.Note
	e.Warn, e.Note = nil, nil
	e.Begin(context.Background())
	e.load(p, args)
	partition, ok := p.statement.home(e)
	e.unload()
	e.Warn, e.Note = warn, note
	return partition, ok && e.err == nil
}

// fail records the statement's first error. Whoever evaluates checks e.err before using a value.
func (e *Env) fail(err error) codec.Value {
	if e.err == nil {
		e.err = err
	}
	return codec.Null
}

// complain warns of a doubtful value, but in strict mode fails a statement that writes.
func (e *Env) complain(err *mysql.SQLError) {
	if e.writes && e.strict() {
		e.fail(err)
	} else {
		e.warn(err)
	}
}

func (e *Env) evalAll(xs []*Expr, into []codec.Value) []codec.Value {
	for i, x := range xs {
		into[i] = x.eval(e)
	}
	return into[:len(xs)]
}

// repeats returns the number of rows of a list, or one for -1.
func (e *Env) repeats(list int) int {
	if list < 0 {
		return 1
	}
	return e.args.Lists[list].Rows
}

func (e *Env) bindRow(list, row int) {
	if list >= 0 {
		l := &e.args.Lists[list]
		copy(e.args.Params[l.First:], l.Values[row*l.Width:][:l.Width])
		e.generation++
	}
}

// now returns the time at which the statement first asked, in the session's zone.
func (e *Env) now() codec.Value {
	if e.started.IsNull() {
		e.started = codec.Datetime(codec.CivilOf(time.Now().UTC()), 6).Rezone(nil, e.Settings.Zone)
	}
	return e.started
}

// normalized carries each field's excess into the next.
func normalized(c codec.Civil) codec.Civil { return codec.CivilOf(c.In(time.UTC)) }
