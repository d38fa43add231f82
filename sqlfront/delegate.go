package sqlfront

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/engine"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/sqlfront/plan"
	"github.com/shoaldb/shoal/txn"
)

// runFound runs the plan that the cache has just found. An autocommit write to another node's partition
// is sent there whole, while this session keeps the tables registered and its own transaction empty.
func (s *session) runFound(ctx context.Context, p *plan.Plan, settings *engine.Settings) (exec.Result, error) {
	env, txns := s.sql.Env, s.server.config.Txns
	if s.tx.single && p.Writes() && len(txns.Tables().Members) > 1 {
		if home, ok := s.plans.Home(env, p); ok && !txns.Owns(home) {
			reply, err := txns.Delegate(ctx, home, txn.Options{Isolation: s.tx.isolation, LockWait: settings.RowLockWait}, s.plans.Program(env))
			if err != nil {
				return exec.Result{}, err
			}
			if result, err := plan.ReadReply(env, reply); !errors.Is(err, plan.ErrDeclined) {
				return result, err
			}
		}
		env.Begin(ctx)
	}
	return s.plans.Run(env, p, s.tx.single, s.output.Results)
}

// deputy runs the statements that other nodes send, for one scope at a time.
type deputy struct {
	sql    *engine.Session
	plans  *plan.Session
	tables *catalog.User
	scope  plan.Scope
}

// deputies holds the idle ones. There are never more than have been busy at once.
type deputies struct {
	mu   sync.Mutex
	idle []*deputy
}

func (s *Server) takeDeputy() *deputy {
	pool := &s.deputies
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if len(pool.idle) == 0 {
		d := &deputy{sql: s.engine.NewSession(nil, engine.Client{}, nil), tables: s.engine.Catalog().NewUser()}
		d.plans = s.plans.NewSession(d.sql)
		return d
	}
	d := pool.idle[len(pool.idle)-1]
	pool.idle = pool.idle[:len(pool.idle)-1]
	return d
}

func (s *Server) returnDeputy(d *deputy) {
	d.tables.Release()
	s.deputies.mu.Lock()
	defer s.deputies.mu.Unlock()
	s.deputies.idle = append(s.deputies.idle, d)
}

// evaluate is the node's txn.Evaluator.
func (s *Server) evaluate(ctx context.Context, tx *txn.Txn, program []byte) ([]byte, error) {
	request, err := plan.ReadProgram(program)
	if err != nil {
		return nil, err
	}
	d := s.takeDeputy()
	defer s.returnDeputy(d)
	p := d.find(ctx, tx, request)
	if p == nil {
		tx.Rollback()
		return plan.Declined()
	}
	tx.Statement()
	env := d.sql.Env
	env.Txn, env.Settings = tx, request.Settings
	env.Begin(ctx)
	return d.plans.Answer(env, p)
}

// find returns the request's plan, or nil if this node would not mean the same by it.
func (d *deputy) find(ctx context.Context, tx *txn.Txn, request *plan.Request) *plan.Plan {
	scope := request.Scope
	snapshot, err := d.tables.Refresh(ctx, tx.Incarnation())
	if err != nil || snapshot.Version() != scope.Schema {
		return nil
	}
	d.sql.See(snapshot)
	if d.scope != scope {
		user, host, _ := strings.Cut(scope.Account, accountSeparator)
		d.scope = plan.Scope{}
		if d.sql.ActAs(engine.Client{User: user, Host: host}, scope.Database, scope.SQLMode, scope.Collation) != nil {
			return nil
		}
		d.scope = scope
	}
	p := d.plans.Delegated(request)
	if p == nil {
		return nil
	}
	for _, t := range p.Tables() {
		if d.tables.Use(t.Desc) != nil {
			return nil
		}
	}
	return p
}
