package sqlfront

import (
	"context"
	"strings"

	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/engine"
	"github.com/shoaldb/shoal/sqlfront/wire"
)

type verb uint8

const (
	verbBegin verb = iota + 1
	verbCommit
	verbRollback
)

// control is a statement that begins or ends a transaction. The engine's parser drops most of its options.
type control struct {
	verb                verb
	readOnly, readWrite bool
	snapshot            bool
	chain, release      bool
}

// parseControl returns the statement that text starts with, and what follows it.
func parseControl(text string) (c control, rest string, ok bool) {
	l := engine.NewLexer(text)
	switch first := l.Next(); {
	case strings.EqualFold(first, "begin"):
		c.verb = verbBegin
		l.Accept("work")
	case strings.EqualFold(first, "start") && l.Accept("transaction"):
		c.verb = verbBegin
		for more := true; more; {
			more = c.acceptCharacteristic(&l) && l.Accept(",")
		}
	case strings.EqualFold(first, "commit"):
		c.verb = verbCommit
		c.acceptEnding(&l)
	case strings.EqualFold(first, "rollback"):
		c.verb = verbRollback
		c.acceptEnding(&l)
	default:
		return c, "", false
	}
	end := l.Next()
	return c, l.Rest(), (end == "" || end == ";") && (!c.readOnly || !c.readWrite)
}

func (c *control) acceptCharacteristic(l *engine.Lexer) bool {
	switch {
	case l.Accept("read", "only"):
		c.readOnly = true
	case l.Accept("read", "write"):
		c.readWrite = true
	case l.Accept("with", "consistent", "snapshot"):
		c.snapshot = true
	default:
		return false
	}
	return true
}

func (c *control) acceptEnding(l *engine.Lexer) {
	l.Accept("work")
	c.chain = !l.Accept("and", "no", "chain") && l.Accept("and", "chain")
	c.release = !l.Accept("no", "release") && l.Accept("release")
}

func (s *session) control(ctx context.Context, c control) (err error) {
	ended, wasOpen := s.tx.characteristics, s.tx.open
	if c.verb == verbRollback {
		s.rollback()
	} else if err = s.commit(ctx); err != nil {
		return err
	}
	if c.release {
		s.conn.CloseAfterReply()
	}
	if c.verb != verbBegin && !c.chain {
		s.next = nil
		return nil
	}
	if c.verb == verbBegin {
		s.sql.UnlockTables(ctx)
	} else if wasOpen {
		s.next = new(ended)
	}
	s.begin(true)
	s.tx.readOnly = c.readOnly || s.tx.readOnly && !c.readWrite
	if c.snapshot {
		_, err = s.txn.Snapshot(ctx)
	}
	return err
}

// parsedControl runs the savepoint statements, and the control statements of procedures.
func (s *session) parsedControl(ctx context.Context, tree sqlparser.Statement) error {
	switch n := tree.(type) {
	case *sqlparser.Begin:
		access := n.TransactionCharacteristic
		return s.control(ctx, control{verb: verbBegin, readOnly: access == sqlparser.TxReadOnly, readWrite: access == sqlparser.TxReadWrite})
	case *sqlparser.Commit:
		return s.control(ctx, control{verb: verbCommit})
	case *sqlparser.Savepoint:
		s.setSavepoint(n.Identifier)
		return nil
	case *sqlparser.RollbackSavepoint:
		return s.rollbackToSavepoint(n.Identifier)
	case *sqlparser.ReleaseSavepoint:
		return s.releaseSavepoint(n.Identifier)
	default:
		return s.control(ctx, control{verb: verbRollback})
	}
}

// setNextTransaction runs SET TRANSACTION without a scope, which the engine would apply to the session.
func (s *session) setNextTransaction(tree sqlparser.Statement) (handled bool, err error) {
	set, ok := tree.(*sqlparser.Set)
	if !ok || len(set.Exprs) == 0 || set.Exprs[0].Scope != sqlparser.SetScope_None || !set.Exprs[0].Name.EqualString(sqlparser.TransactionStr) {
		return false, nil
	}
	if s.tx.open {
		return true, wire.Errorf(1568, "25001", "Transaction characteristics can't be changed while a transaction is in progress")
	}
	next := s.nextCharacteristics()
	for _, e := range set.Exprs {
		switch text := strings.Trim(sqlparser.String(e.Expr), "'"); text {
		case sqlparser.TxReadOnly, sqlparser.TxReadWrite:
			next.readOnly = text == sqlparser.TxReadOnly
		default:
			next.isolation = engine.IsolationNamed(text)
		}
	}
	s.next = &next
	return true, nil
}
