package plan

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/sqlfront/wire"
)

// Scope is all that a statement's meaning depends on besides its text.
type Scope struct {
	Database, Account string
	// Schema and Grants are versions. Privileges are checked only when a plan is compiled.
	Schema, Grants uint64
	SQLMode        string
	// Collation is that of the connection.
	Collation codec.CollationID
	// Settings stands for whatever else the Binder's answers depend on.
	Settings uint64
}

// Binder is a session's way to the engine and the catalog.
type Binder interface {
	// Bind resolves a statement's names and checks its privileges, but does not analyse it.
	Bind(stmt sqlparser.Statement, query string, bindings map[string]sql.Expression) (sql.Node, error)
	Context() *sql.Context
	// Table returns nil for a table that is not stored in the cluster. Writes are
	// plain if they involve no trigger or foreign key.
	Table(sql.Table) (t *exec.Table, plainWrites bool)
}

// Plan is a compiled statement, shared between connections.
type Plan struct {
	program       *exec.Program
	tables        []*exec.Table
	writes, locks bool
}

// Writes reports whether the statement changes rows.
func (p *Plan) Writes() bool { return p.writes }

// Locks reports whether the statement writes, or is a locking read.
func (p *Plan) Locks() bool { return p.locks }

// Tables returns the tables that the statement uses.
func (p *Plan) Tables() []*exec.Table { return p.tables }

// Session is one connection's use of the cache. It holds the arguments of the last statement that it found.
type Session struct {
	cache  *Cache
	binder Binder

	scope Scope
	// key starts with scopeBytes bytes that stand for scope.
	key        []byte
	scopeBytes int
	ordinary   bool

	scanner  scanner
	template *template
	args     exec.Args
	// kinds has two bytes for each hole: its kind and its scale.
	kinds []byte

	request request
	program []byte
}

// keptValues and keptBytes bound the buffers that a session reuses.
const keptValues, keptBytes = 4096, 64 << 10

// NewSession returns a connection's handle on the cache.
func (c *Cache) NewSession(binder Binder) *Session { return &Session{cache: c, binder: binder} }

// unusualModes are the SQL modes that change how a statement is read or computed.
var unusualModes = []string{
	"ANSI", "ANSI_QUOTES", "HIGH_NOT_PRECEDENCE", "NO_BACKSLASH_ESCAPES", "NO_UNSIGNED_SUBTRACTION",
	"PAD_CHAR_TO_FULL_LENGTH", "PIPES_AS_CONCAT", "TIME_TRUNCATE_FRACTIONAL",
}

// enter reports whether statements in a scope may have plans.
func (s *Session) enter(scope Scope) bool {
	if s.key == nil || scope != s.scope {
		s.scope = scope
		s.key = fmt.Appendf(s.key[:0], "%q %q %q %d %d %d %d ",
			scope.Database, scope.Account, scope.SQLMode, scope.Schema, scope.Grants, scope.Collation, scope.Settings)
		s.scopeBytes = len(s.key)
		modes := strings.Split(strings.ToUpper(scope.SQLMode), ",")
		s.ordinary = codec.LookupCollation(scope.Collation) != nil && scope.Collation != codec.Binary &&
			!slices.ContainsFunc(modes, func(mode string) bool { return slices.Contains(unusualModes, mode) })
	}
	return s.ordinary
}

// Text returns the plan for a statement, or nil if the engine must run it.
// The text must not change until the plan has run.
func (s *Session) Text(scope Scope, query []byte) *Plan {
	if sc := &s.scanner; cap(sc.values) > keptValues || max(cap(sc.text), cap(sc.unescaped)) > keptBytes {
		*sc = scanner{}
	}
	if !s.enter(scope) || !s.scanner.scan(query, false) || !s.bind(&s.scanner.template) {
		return nil
	}
	p, _ := s.find(true)
	return p
}

// Statement is one connection's prepared statement.
type Statement struct {
	// template is nil if the engine must always run the statement.
	template *template

	// The last plan found, and what it was found for.
	plan  *Plan
	found bool
	scope Scope
	kinds []byte
}

// NewStatement prepares a statement.
func NewStatement(text string) *Statement {
	var sc scanner
	if !sc.scan([]byte(text), true) {
		return &Statement{}
	}
	return &Statement{template: &sc.template}
}

// Prepared is Text for a prepared statement, given one value for each of its marks.
func (s *Session) Prepared(scope Scope, stmt *Statement, params []codec.Value) *Plan {
	t := stmt.template
	if t == nil || len(params) != len(t.marks) {
		return nil
	}
	for i, at := range t.marks {
		t.values[at] = params[i]
	}
	if !s.enter(scope) || !s.bind(t) {
		return nil
	}
	if stmt.found && stmt.scope == scope && bytes.Equal(stmt.kinds, s.kinds) {
		return s.hit(stmt.plan)
	}
	stmt.plan, stmt.found = s.find(true)
	stmt.scope, stmt.kinds = scope, append(stmt.kinds[:0], s.kinds...)
	return stmt.plan
}

// Run runs the plan that the session found last, as exec.Env.Run does. It may be called again, to retry.
func (s *Session) Run(env *exec.Env, p *Plan, autocommit bool, out *wire.Results) (exec.Result, error) {
	return env.Run(p.program, s.args, autocommit, out)
}

// anyKind is the kind of a hole whose value is only stored.
const anyKind = 0xFF

// bind makes the arguments from a template's values. It reports false if those of one hole have no common kind.
func (s *Session) bind(t *template) bool {
	s.template, s.kinds = t, s.kinds[:0]
	s.args.Params, s.args.Lists = s.args.Params[:0], s.args.Lists[:0]
	values := t.values
	for _, l := range t.lists {
		before := l.firstHole - len(s.args.Params)
		s.args.Params = append(s.args.Params, values[:before+l.width]...)
		values = values[before:]
		s.args.Lists = append(s.args.Lists, exec.List{First: l.firstHole, Width: l.width, Rows: l.rows, Values: values[:l.width*l.rows]})
		values = values[l.width*l.rows:]
	}
	s.args.Params = append(s.args.Params, values...)
	for i, v := range s.args.Params {
		switch {
		case t.holes[i].stored:
			s.kinds = append(s.kinds, anyKind, 0)
		case v.Kind() == codec.KindFloat:
			s.kinds = append(s.kinds, byte(v.Kind()), 0)
		default:
			s.kinds = append(s.kinds, byte(v.Kind()), byte(v.Scale()))
		}
	}
	for _, l := range s.args.Lists {
		for i := l.Width; i < len(l.Values); i++ {
			if !widen(s.kinds[2*(l.First+i%l.Width):], l.Values[i]) {
				return false
			}
		}
	}
	return true
}

// widen makes a hole's kind and scale admit v as well.
func widen(kind []byte, v codec.Value) bool {
	isExact := func(k codec.Kind) bool { return k == codec.KindInt || k == codec.KindUint || k == codec.KindDecimal }
	switch known := codec.Kind(kind[0]); {
	case known == anyKind || v.IsNull():
		return true
	case known == codec.KindNull || known == v.Kind():
		kind[0] = byte(v.Kind())
	case isExact(known) && isExact(v.Kind()):
		kind[0] = byte(codec.KindDecimal)
	default:
		return false
	}
	kind[1] = max(kind[1], byte(v.Scale()))
	return true
}

func (s *Session) hit(p *Plan) *Plan {
	if p != nil {
		s.cache.hits.Add(1)
	}
	return p
}

// find looks up the bound template, and compiles it if need be. It also reports
// whether the answer holds for good: a statement that fails to bind may bind later.
func (s *Session) find(counts bool) (p *Plan, lasting bool) {
	t := s.template
	if len(t.text) > maxKeyBytes {
		return nil, true
	}
	s.key = append(binary.AppendUvarint(s.key[:s.scopeBytes], uint64(len(t.text))), t.text...)
	s.key = append(s.key, s.kinds...)
	for _, l := range t.lists {
		s.key = binary.AppendUvarint(binary.AppendUvarint(s.key, uint64(l.firstHole)), uint64(l.width))
	}
	if p, found := s.cache.find(s.key); found && counts {
		return s.hit(p), true
	} else if found {
		return p, true
	}
	p, err := compile(s.binder, s.scope, t, s.kinds)
	if err != nil && !isRefusal(err) {
		return nil, false
	}
	if s.cache.add(s.key, p); p != nil && counts {
		s.cache.misses.Add(1)
	}
	return p, true
}
