package engine

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/wire"
)

// Kind says what a statement needs of its host.
type Kind uint8

const (
	// Ordinary statements are run by [Session.Query], as one statement of a transaction.
	Ordinary Kind = iota
	// Call is also run by Query, but the statements inside it each stand alone.
	Call
	// Definition is DDL, which commits the open transaction and is run by [Session.Define].
	Definition
	// TemporaryDefinition is run by Define and leaves the transaction open.
	TemporaryDefinition
	// Control begins or ends a transaction, or concerns a savepoint. The host runs it.
	Control
	// Dynamic is PREPARE, EXECUTE or DEALLOCATE, and is run by [Session.Dynamic].
	Dynamic
)

// Statement is a parsed statement, for one session.
type Statement struct {
	AST  sqlparser.Statement
	Text string
	// Params counts the ? marks.
	Params int

	// sharesLocks says that FOR UPDATE in the tree stands for FOR SHARE.
	sharesLocks bool
	// trusted statements were made up by DDL, whose privileges have been checked.
	trusted bool
}

// Parse parses the first statement of text, and returns what follows it.
func (s *Session) Parse(ctx context.Context, text string) (stmt *Statement, rest string, err error) {
	defer s.contain(&err)
	text, sharesLocks := respell(text)
	tree, end, err := sqlparser.ParseOneWithOptions(ctx, text, s.Settings().parser)
	if errors.Is(err, sqlparser.ErrEmpty) {
		if strings.Trim(text, "; \t\r\n") == "" {
			return nil, "", sqlError(1065, "42000", "Query was empty")
		}
		tree, err = nil, nil
	}
	if err != nil {
		return nil, "", syntaxError(text, err)
	}
	if end > 0 && end < len(text) {
		after := NewLexer(text[end:])
		text, rest = text[:end], after.Rest()
	}
	stmt = &Statement{AST: tree, Text: sql.RemoveSpaceAndDelimiter(text, ';'), sharesLocks: sharesLocks}
	if strings.Contains(text, "?") {
		for l := NewLexer(text); l.end < len(text); {
			if l.Next() == "?" {
				stmt.Params++
			}
		}
	}
	return stmt, rest, adapt(tree)
}

// ParseOne parses a text that may hold only one statement.
func (s *Session) ParseOne(ctx context.Context, text string) (*Statement, error) {
	if err := CheckDepth(text); err != nil {
		return nil, err
	}
	stmt, rest, err := s.Parse(ctx, text)
	if err == nil && rest != "" {
		return nil, SyntaxErrorNear(rest)
	}
	return stmt, err
}

// SyntaxErrorNear is error 1064.
func SyntaxErrorNear(text string) error {
	return sqlError(1064, "42000", "You have an error in your SQL syntax near '%.80s'", strings.TrimSpace(text))
}

// unparsed lists the beginnings of valid statements that the parser does not know.
var unparsed = [][]string{
	{"XA"}, {"HANDLER"}, {"CHECK", "TABLE"}, {"CHECKSUM", "TABLE"}, {"OPTIMIZE"}, {"REPAIR"},
	{"CREATE", "FUNCTION"}, {"DROP", "FUNCTION"}, {"ALTER", "VIEW"}, {"SET", "ROLE"}, {"SET", "PASSWORD"},
}

func syntaxError(text string, cause error) error {
	for _, words := range unparsed {
		if l := NewLexer(text); l.Accept(words...) {
			return Unsupported(strings.Join(words, " "))
		}
	}
	if contains(text, "WITH", "ROLLUP") {
		return Unsupported("WITH ROLLUP")
	}
	return sqlError(1064, "42000", "You have an error in your SQL syntax: %.200s", cause)
}

// respell rewrites the forms that the parser lacks. FOR SHARE with options becomes
// FOR UPDATE, which sharesLocks then says, unless the text has a real FOR UPDATE too.
func respell(text string) (respelled string, sharesLocks bool) {
	var out strings.Builder
	copied, exclusive := 0, false
	for l := NewLexer(text); ; {
		token := l.Next()
		start, replacement := l.start, ""
		switch {
		case token == "" && copied == 0:
			return text, false
		case token == "":
			return out.String() + text[copied:], sharesLocks && !exclusive
		case strings.EqualFold(token, "definer") && l.Accept("=", "current_user"):
			l.Accept("(", ")")
			replacement = " "
		case !strings.EqualFold(token, "for"):
		case l.Accept("update"):
			exclusive = true
		case l.Accept("share"):
			replacement = "LOCK IN SHARE MODE"
			if ahead := l; ahead.Accept("of") || ahead.Accept("nowait") || ahead.Accept("skip") {
				replacement, sharesLocks = "FOR UPDATE", true
			}
		}
		if replacement != "" {
			out.WriteString(text[copied:start] + replacement)
			copied = l.end
		}
	}
}

// adapt refuses what the engine would accept and ignore, and fills in MySQL's defaults.
func adapt(tree sqlparser.Statement) error {
	switch n := tree.(type) {
	case sqlparser.SelectStatement:
		separateAggregates(n, nil)
	case *sqlparser.Delete:
		// Without a filter the engine would make it a TRUNCATE.
		if n.Where == nil {
			n.Where = sqlparser.NewWhere(sqlparser.WhereStr, sqlparser.BoolVal(true))
		}
		return refuseIf(len(n.Partitions) > 0, "PARTITION selection", refuseIf(len(n.Returning) > 0, "RETURNING", nil))
	case *sqlparser.Insert:
		return refuseIf(len(n.Partitions) > 0, "PARTITION selection", refuseIf(len(n.Returning) > 0, "RETURNING", nil))
	case *sqlparser.Update:
		return refuseIf(len(n.Returning) > 0, "RETURNING", nil)
	case *sqlparser.AlterTable:
		return refuseIf(len(n.PartitionSpecs) > 0, "ALTER TABLE ... PARTITION", nil)
	case *sqlparser.RenameUser:
		return Unsupported("RENAME USER")
	case *sqlparser.CreateUser:
		var err error
		for i := range n.Users {
			if n.Users[i].Auth1 == nil {
				n.Users[i].Auth1 = &sqlparser.Authentication{}
			}
			err = errors.Join(err, adaptAuthentication(n.Users[i].Auth1))
		}
		return refuseIf(n.Locked, "ACCOUNT LOCK", err)
	case *sqlparser.DDL:
		if n.Authentication != nil {
			return adaptAuthentication(n.Authentication)
		}
		return refuseIf(n.EventSpec != nil && n.Action != sqlparser.DropStr, "events", nil)
	}
	return nil
}

// separateAggregates keeps a subquery's aggregate from being taken for the same one of an outer
// query, as the binder goes by their text. outer counts the enclosing queries that use each function.
func separateAggregates(query sqlparser.SQLNode, outer map[string]int) {
	var subqueries []*sqlparser.Subquery
	inner := map[string]int{}
	maps.Copy(inner, outer)
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		if subquery, ok := node.(*sqlparser.Subquery); ok {
			subqueries = append(subqueries, subquery)
			return false, nil
		}
		if call, ok := node.(*sqlparser.FuncExpr); ok && call.IsAggregate() && len(call.Exprs) == 1 {
			name := call.Name.Lowered()
			inner[name] = outer[name] + 1
			if argument, ok := call.Exprs[0].(*sqlparser.AliasedExpr); ok {
				argument.Expr = coalesced(argument.Expr, outer[name])
			} else if outer[name] > 0 {
				call.Exprs[0] = &sqlparser.AliasedExpr{Expr: coalesced(sqlparser.NewIntVal([]byte("1")), outer[name])}
			}
		}
		return true, nil
	}, query)
	for _, subquery := range subqueries {
		separateAggregates(subquery.Select, inner)
	}
}

// coalesced returns e inside at least depth calls of COALESCE.
func coalesced(e sqlparser.Expr, depth int) sqlparser.Expr {
	if depth == 0 || strings.HasPrefix(sqlparser.String(e), strings.Repeat("coalesce(", depth)) {
		return e
	}
	return coalesced(&sqlparser.FuncExpr{Name: sqlparser.NewColIdent("coalesce"), Exprs: sqlparser.SelectExprs{&sqlparser.AliasedExpr{Expr: e}}}, depth)
}

func adaptAuthentication(a *sqlparser.Authentication) error {
	if a.Plugin == "" {
		a.Plugin = string(wire.CachingSHA2)
	}
	return refuseIf(a.RandomPassword, "RANDOM PASSWORD", refuseIf(a.Identity != "", "IDENTIFIED ... AS", nil))
}

func refuseIf(condition bool, feature string, otherwise error) error {
	if condition {
		return Unsupported(feature)
	}
	return otherwise
}

// Kind says how to run the statement.
func (s *Statement) Kind() Kind {
	switch n := s.AST.(type) {
	case *sqlparser.Call:
		return Call
	case *sqlparser.Begin, *sqlparser.Commit, *sqlparser.Rollback,
		*sqlparser.Savepoint, *sqlparser.RollbackSavepoint, *sqlparser.ReleaseSavepoint:
		return Control
	case *sqlparser.Prepare, *sqlparser.Execute, *sqlparser.Deallocate:
		return Dynamic
	case *sqlparser.DDL:
		if n.Temporary {
			return TemporaryDefinition
		}
		return Definition
	case *sqlparser.AlterTable, *sqlparser.DBDDL, *sqlparser.LockTables, *sqlparser.UnlockTables:
		return Definition
	}
	if s.changesAccounts() {
		return Definition
	}
	return Ordinary
}

func (s *Statement) changesAccounts() bool {
	switch n := s.AST.(type) {
	case *sqlparser.CreateUser, *sqlparser.DropUser, *sqlparser.CreateRole, *sqlparser.DropRole,
		*sqlparser.GrantPrivilege, *sqlparser.GrantRole, *sqlparser.GrantProxy,
		*sqlparser.RevokePrivilege, *sqlparser.RevokeRole, *sqlparser.RevokeProxy:
		return true
	case *sqlparser.DDL:
		return n.Action == sqlparser.AlterStr && !n.User.IsEmpty()
	}
	return false
}

// writes reports whether the statement itself changes rows.
func (s *Statement) writes() bool {
	switch s.AST.(type) {
	case *sqlparser.Insert, *sqlparser.Update, *sqlparser.Delete, *sqlparser.Load:
		return true
	}
	return false
}

// KeepsWarnings reports whether the statement reads the warnings of the one before.
func (s *Statement) KeepsWarnings() bool {
	show, ok := s.AST.(*sqlparser.Show)
	return ok && (strings.EqualFold(show.Type, "warnings") || strings.EqualFold(show.Type, "errors"))
}

// Unlocks reports whether the statement is UNLOCK TABLES, which commits only if tables are locked.
func (s *Statement) Unlocks() bool {
	_, ok := s.AST.(*sqlparser.UnlockTables)
	return ok
}
