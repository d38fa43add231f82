package plan

import (
	"errors"
	"fmt"
	"time"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
)

// An autocommit write to one partition can be sent to its owner whole: as a
// template and its values, which the owner compiles through its own cache.

// ErrDeclined says that the owner did nothing, and the origin should run the statement itself.
var ErrDeclined = errors.New("the owner declined the statement")

var errFormat = errors.New("a delegated statement or its reply has an unknown format")

// Home returns the one partition that the plan that was found last would use,
// if its owner could run it. It comes before env.Begin.
func (s *Session) Home(env *exec.Env, p *Plan) (layout.Partition, bool) {
	if zone := env.Settings.Zone; !p.writes || zone != nil && zone != time.UTC {
		return 0, false
	}
	return env.Home(p.program, s.args)
}

// Program encodes the statement that was found last. It is valid until the next call.
func (s *Session) Program(env *exec.Env) []byte {
	scope, set, t, last := &s.scope, &env.Settings, s.template, &s.request
	r := request{
		scope.Database, scope.Account, scope.SQLMode, scope.Schema, scope.Grants, scope.Settings, uint16(scope.Collation),
		set.Strict, set.NoZeroDate, set.NoZeroInDate, set.ErrorForDivisionByZero, set.NoAutoValueOnZero, set.FoundRows,
		set.AutoIncrementIncrement, set.AutoIncrementOffset,
		t.text, last.Stored[:0], last.Lists[:0], last.Values[:0],
	}
	for _, h := range t.holes {
		r.Stored = append(r.Stored, h.stored)
	}
	for _, l := range t.lists {
		r.Lists = append(r.Lists, listShape{l.firstHole, l.width, l.rows, l.isValues})
	}
	for _, v := range t.values {
		r.Values = codec.AppendValue(r.Values, v)
	}
	program, _ := r.MarshalMsg(append(s.program[:0], messageFormat)) // it cannot fail for these types
	if len(program) <= keptBytes {
		s.request, s.program = r, program
	}
	return program
}

// Request is a statement that another node has sent.
type Request struct {
	Scope    Scope
	Settings exec.Settings
	template template
}

// ReadProgram decodes what Program made.
func ReadProgram(program []byte) (*Request, error) {
	var r request
	if err := unmarshal(program, r.UnmarshalMsg); err != nil {
		return nil, err
	}
	t := template{text: r.Text, holes: make([]hole, len(r.Stored)), values: make([]codec.Value, 0, len(r.Stored))}
	for i, stored := range r.Stored {
		t.holes[i].stored = stored
	}
	for _, l := range r.Lists {
		t.lists = append(t.lists, list{l.FirstHole, l.Width, l.Rows, l.IsValues})
	}
	for rest := r.Values; len(rest) > 0; {
		v, after, err := codec.ReadValue(rest)
		if err != nil {
			return nil, err
		}
		t.values, rest = append(t.values, v), after
	}
	return &Request{
		Scope: Scope{r.Database, r.Account, r.Schema, r.Grants, r.SQLMode, codec.CollationID(r.Collation), r.Binding},
		Settings: exec.Settings{
			Strict: r.Strict, NoZeroDate: r.NoZeroDate, NoZeroInDate: r.NoZeroInDate, ErrorForDivisionByZero: r.ErrorForDivisionByZero,
			NoAutoValueOnZero: r.NoAutoValueOnZero, FoundRows: r.FoundRows,
			AutoIncrementIncrement: r.AutoIncrementIncrement, AutoIncrementOffset: r.AutoIncrementOffset,
		},
		template: t,
	}, nil
}

func unmarshal(message []byte, into func([]byte) ([]byte, error)) error {
	if len(message) == 0 || message[0] != messageFormat {
		return errFormat
	}
	if _, err := into(message[1:]); err != nil {
		return fmt.Errorf("%w: %w", errFormat, err)
	}
	return nil
}

// Delegated is Text for a request. The session's Binder must answer for the request's scope.
// The origin has counted the statement, so it is neither a hit nor a miss here.
func (s *Session) Delegated(r *Request) *Plan {
	if !s.enter(r.Scope) || !s.bind(&r.template) {
		return nil
	}
	p, _ := s.find(false)
	return p
}

// Answer runs the plan that Delegated returned, and gives what a txn.Evaluator
// should. After a SQL error it rolls the transaction back, and puts the error in the reply.
func (s *Session) Answer(env *exec.Env, p *Plan) ([]byte, error) {
	const mostWarnings = 1024
	var r reply
	collect := func(level uint8) func(int, string) {
		return func(code int, message string) {
			if len(r.Diagnostics) < mostWarnings {
				r.Diagnostics = append(r.Diagnostics, diagnostic{Level: level, Code: code, Message: message})
			}
		}
	}
	warn, note := env.Warn, env.Note
	env.Warn, env.Note = collect(levelWarning), collect(levelNote)
	result, err := s.Run(env, p, true, nil)
	env.Warn, env.Note = warn, note
	if failure, ok := errors.AsType[*mysql.SQLError](err); ok {
		env.Txn.Rollback()
		r.Diagnostics = append(r.Diagnostics, diagnostic{levelError, failure.Num, failure.State, failure.Message})
	} else if err != nil {
		return nil, err
	}
	r.Affected, r.InsertID, r.Generated, r.Info = result.Affected, result.InsertID, result.Generated, result.Info
	return r.MarshalMsg([]byte{messageFormat})
}

// Declined is the reply of an owner that cannot run a request, as when its schema is another.
func Declined() ([]byte, error) { return (&reply{Declined: true}).MarshalMsg([]byte{messageFormat}) }

// ReadReply returns what Run would have, and raises the statement's warnings in env.
func ReadReply(env *exec.Env, encoded []byte) (exec.Result, error) {
	var r reply
	if err := unmarshal(encoded, r.UnmarshalMsg); err != nil {
		return exec.Result{}, err
	}
	if r.Declined {
		return exec.Result{}, ErrDeclined
	}
	for _, d := range r.Diagnostics {
		switch {
		case d.Level == levelError:
			return exec.Result{}, mysql.NewSQLError(d.Code, d.State, "%s", d.Message)
		case d.Level == levelWarning && env.Warn != nil:
			env.Warn(d.Code, d.Message)
		case d.Level == levelNote && env.Note != nil:
			env.Note(d.Code, d.Message)
		}
	}
	return exec.Result{Affected: r.Affected, InsertID: r.InsertID, Generated: r.Generated, Info: r.Info}, nil
}
