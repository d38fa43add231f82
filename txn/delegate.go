package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// delegatedLockWait is how long one attempt waits for a lock. It has a commit number, and so holds back the done mark.
const delegatedLockWait = 2 * time.Second

// Evaluator runs an opaque program in tx. If it returns no error, what tx has written is committed.
// Errors of this package reach the origin; any other that it must see exactly belongs in result, after tx.Rollback.
type Evaluator func(ctx context.Context, tx *Txn, program []byte) (result []byte, err error)

// SetEvaluator is called once, before any delegated program arrives.
func (s *Service) SetEvaluator(e Evaluator) { s.evaluator = e }

// Delegate has p's owner run a program, which must lock and write in p alone, and commits that.
// Running and holding the record take one message. Its errors are those of a statement and of Commit.
//
// The transaction is this front's: it names the commit, so it can ask what became of it, and it alone decides it.
func (s *Service) Delegate(ctx context.Context, p layout.Partition, opts Options, program []byte) ([]byte, error) {
	for left := cmp.Or(opts.LockWait, defaultLockWait); ; left -= delegatedLockWait {
		opts.LockWait = min(left, delegatedLockWait)
		if result, err := s.delegate(ctx, p, opts, program); left <= delegatedLockWait || !errors.Is(err, ErrLockWaitTimeout) {
			return result, err
		}
	}
}

func (s *Service) delegate(ctx context.Context, p layout.Partition, opts Options, program []byte) ([]byte, error) {
	v := s.view.Load()
	only := layout.SetOf(p)
	for wait := (patience{}); v.owner(p) == 0; v = s.view.Load() {
		if err := s.pause(ctx, &wait, v, only); err != nil {
			return nil, err
		}
	}
	c := s.commits.begin(layout.TxnID{Front: v.self, Number: s.commits.openTxn()}, only)
	request := delegateRequest{Commit: c.Commit, Txn: c.Txn, Partition: p, Isolation: opts.Isolation, LockWait: opts.LockWait, Program: program}
	reply, answered := new(delegateReply), true
	if owner := v.owner(p); owner == s.cfg.Node {
		reply = s.serveDelegate(ctx, &request)
	} else if s.call(ctx, v, owner, tagDelegate, &request, reply) != nil {
		reply, answered = &delegateReply{Status: statusUnknown}, false
	}

	switch {
	case reply.Held:
		return reply.Result, s.finish(s.bounded(), c)
	case reply.Status == statusUnknown:
		c.unsure = only
		if err := s.finish(s.bounded(), c); errors.Is(err, ErrAborted) {
			return nil, cmp.Or(context.Cause(ctx), err)
		} else if answered {
			return reply.Result, err
		}
		return nil, ErrOutcomeUnknown // It may well have committed, but its result is lost.
	}
	s.commits.retire(c)
	if reply.Failure != "" {
		return nil, errors.New(reply.Failure)
	}
	return reply.Result, reply.Status.err()
}

func (s *Service) serveDelegate(ctx context.Context, r *delegateRequest) *delegateReply {
	t, ok := s.delegates.Get().(*Txn)
	if !ok {
		t = s.NewTxn()
	}
	defer s.delegates.Put(t)
	t.Begin(Options{Isolation: r.Isolation, LockWait: r.LockWait})
	t.id, t.delegated = layout.TxnID{Front: r.Commit.Front, Number: r.Txn}, true

	reply := new(delegateReply)
	var wrote bool
	var err error
	if reply.Result, err = s.evaluator(ctx, t, r.Program); err == nil {
		wrote, err = t.prepare(ctx)
	}
	if wrote && (!t.delegated || t.tokens.Len() != 1 || !t.tokens.Has(r.Partition)) {
		err = fmt.Errorf("a program for partition %d used partitions %v", r.Partition, t.tokens)
	}
	if err != nil || !wrote {
		t.Rollback()
		if reply.Status, err = statusOf(err); err != nil {
			reply.Failure = err.Error()
		}
		return reply
	}

	c := &commit{conclusion: conclusion{Commit: r.Commit, Txn: r.Txn, Partitions: t.tokens}}
	if err := t.propose(s.bounded(), c); err != nil || c.refused || !c.unsure.Empty() {
		reply.Status = statusUnknown
	} else {
		reply.Held = true
	}
	t.reset()
	return reply
}
