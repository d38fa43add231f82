package mgmt

import (
	"context"
	"errors"
	"fmt"

	"github.com/shoaldb/shoal/mgmt/state"
)

// campaign leads whenever the store lets this node.
func (a *Agent) campaign() {
	for warnAt := a.clock(); a.life.Err() == nil; {
		contents, err := a.store.Lead(a.life)
		if err == nil {
			err = a.lead(contents)
		} else if a.raft == nil && a.life.Err() == nil && a.clock() >= warnAt {
			a.log.Warn("cannot reach the manager's store", "error", err)
			warnAt = a.clock() + warnEvery
		}
		pause := retryPause
		if next, ok := errors.AsType[heir](err); ok {
			ctx, cancel := context.WithTimeout(a.life, storeTimeout)
			err = a.store.Yield(ctx, next.node)
			cancel()
			if err == nil {
				pause = 2 * leaseTerm // the heir goes first
			}
		}
		a.log.Debug("not leading", "cause", err)
		sleep(a.life, pause)
	}
}

// lead takes over from the leader in contents, and manages the cluster for as long as it can.
func (a *Agent) lead(contents state.Contents) error {
	m, err := newManager(a, contents)
	if err != nil {
		err = fmt.Errorf("load the manager's state: %w", err)
		a.end(err)
		return err
	}
	defer m.stop(errNotLeader)

	// The old leader's lease is waited out (R10), unless it gave that up or was this
	// node. Until then nothing is stored, so the store goes on naming it.
	if old := m.predecessor; old != 0 && old != a.id.Node && !sleep(a.life, m.oldLeasesEnd-a.clock()) {
		return a.life.Err()
	}
	if err := m.claim(contents); err != nil {
		return err
	}
	a.log.Info("leading the cluster", "tables", m.view.Load().Tables.Version)
	a.manager.Store(m)
	a.router.set(a.id.Node)
	err = m.run()
	a.manager.Store(nil)
	a.log.Info("no longer leading the cluster", "cause", err)
	return err
}

// loadRecord returns the stored record, or the first one if this node is founding the cluster.
func (a *Agent) loadRecord(contents state.Contents) (*record, error) {
	if p := a.dir.papers.Load(); p.SeedCopies > 0 && contents.Values[recordKey] == nil {
		return seed(a.cfg, p), nil
	}
	return storedRecord(contents, a.id.Cluster)
}

func storedRecord(contents state.Contents, cluster string) (*record, error) {
	data, r := contents.Values[recordKey], new(record)
	if data == nil {
		return nil, fmt.Errorf("%w: it is empty", ErrStoreBehind)
	}
	err := decode(data, r)
	if err == nil && r.Cluster != cluster {
		err = fmt.Errorf("%w than the manager's store", ErrOtherCluster)
	}
	return r, err
}

// claim makes this node the stored leader.
func (m *manager) claim(contents state.Contents) error {
	a, v := m.agent, m.view.Load()
	var writes []state.Write
	if _, stored := contents.Values[recordKey]; !stored {
		writes = []state.Write{{Key: recordKey, Value: encode(v.record)}}
	}
	if err := m.swap(a.id.Node, writes); err != nil {
		return err
	}
	if err := m.checkWitness(a.sign(new(request), a.id.Node)); err != nil {
		return err
	}
	if a.dir.papers.Load().SeedCopies > 0 {
		if err := a.dir.update(func(p *papers) { p.SeedCopies = 0 }); err != nil {
			a.end(err)
			return err
		}
	}
	a.learn(v.peers())
	return nil
}
