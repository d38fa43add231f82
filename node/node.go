package node

import (
	"context"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shoaldb/shoal/mgmt"
	"github.com/shoaldb/shoal/node/rpc"
	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/sqlfront"
	"github.com/shoaldb/shoal/txn"
)

const (
	// joinLimit is how long a new node tries to enter its cluster. A used one waits for its peers for ever.
	joinLimit = time.Minute
	// Stopping takes at most drainLimit and closeLimit. Cutting it short is no worse than a crash.
	drainLimit = 10 * time.Second
	closeLimit = 10 * time.Second
	// farewell lets a node that has been removed tell that to the client that asked for it.
	farewell = time.Second
)

// Node is one member of a cluster.
type Node struct {
	cfg       Config
	dir       *directory
	ports     *ports
	clientTLS *tls.Config
	rsaKey    *rsa.PrivateKey
	transport *rpc.Transport
	web       *http.Server

	phase  atomic.Value
	gauges gauges
	// fail ends Run with a cause.
	fail context.CancelCauseFunc

	// These are nil until start gets to them.
	agent    *mgmt.Agent
	replicas *partition.Server
	txns     *txn.Service
	sql      *sqlfront.Server
}

// Open locks the data directory and binds the ports. Run must follow.
func Open(cfg Config) (*Node, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	dir, err := openDirectory(cfg.Dir)
	if err != nil {
		return nil, err
	}
	n := &Node{cfg: cfg, dir: dir}
	if n.ports, err = listen(&cfg); err != nil {
		return nil, errors.Join(err, dir.close())
	}
	if err := n.loadKeys(); err != nil {
		n.ports.close()
		return nil, errors.Join(err, dir.close())
	}
	n.web = n.newHTTPServer()
	n.phase.Store(joining)
	return n, nil
}

func (n *Node) loadKeys() (err error) {
	if n.clientTLS, err = n.dir.clientTLS(&n.cfg, n.Addresses().SQL); err != nil {
		return err
	}
	if n.rsaKey, err = n.dir.rsaKey(&n.cfg); err != nil {
		return err
	}
	key, err := n.dir.clusterKey(&n.cfg)
	if err != nil {
		return err
	}
	n.transport, err = rpc.New(key, n.cfg.Logger)
	return err
}

// Addresses returns where others reach the node.
func (n *Node) Addresses() Addresses { return n.ports.advertised }

// Run serves until ctx ends, hands over the node's partitions and returns nil. So it does once the node has been removed.
// If the node fails first, as when its disk does, Run returns the cause.
// The process should then exit, since a part that would not stop is left running.
func (n *Node) Run(ctx context.Context) error {
	life, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	n.fail = fail

	at := n.Addresses()
	n.cfg.Logger.Info("listening", "sql", at.SQL, "peer", at.Peer, "http", at.HTTP)
	n.background("peer port", func() error { return n.transport.Serve(n.ports.peer) })
	n.background("HTTP port", func() error { return n.web.Serve(n.ports.http) })

	starting, started := context.WithCancel(life)
	var reporter sync.WaitGroup
	reporter.Go(func() { n.reportWaiting(starting) })
	err := n.start(life)
	started()
	reporter.Wait()
	if err == nil {
		n.background("SQL port", func() error { return n.sql.Accept(n.ports.sql) })
		n.phase.Store(phase(""))
		n.cfg.Logger.Info("serving", "node", n.dir.Node, "cluster", n.dir.Cluster)
	} else {
		fail(err)
	}

	<-life.Done()
	n.phase.Store(stopping)
	switch cause := context.Cause(life); {
	case err == nil && errors.Is(cause, mgmt.ErrRemoved):
		n.cfg.Logger.Info("this node has been removed from the cluster")
		time.Sleep(farewell)
	case !errors.Is(cause, context.Cause(ctx)):
		return errors.Join(cause, n.closeInTime())
	case err == nil:
		n.drain()
	}
	return n.closeInTime()
}

// background runs a part whose failure ends the node.
func (n *Node) background(part string, run func() error) {
	go func() {
		if err := run(); err != nil {
			n.fail(fmt.Errorf("%s: %w", part, err))
		}
	}()
}

func (n *Node) start(ctx context.Context) error {
	if err := n.enter(ctx); err != nil {
		return err
	}
	n.phase.Store(recovering)
	if err := n.assemble(); err != nil {
		return err
	}

	n.phase.Store(awaiting)
	worker := &admissionWatch{Worker: n.txns, admitted: make(chan struct{})}
	n.background("manager", func() error { return n.agent.Run(worker) })
	select {
	case <-worker.admitted:
	case <-ctx.Done():
		return ctx.Err()
	}

	n.phase.Store(loading)
	if err := n.sql.Start(ctx); err != nil {
		return fmt.Errorf("load the catalog: %w", err)
	}
	served := n.dir.manifest
	served.Served = true
	return n.dir.record(served)
}

// enter founds, joins or resumes, and so gives the node its identity.
func (n *Node) enter(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, joinLimit)
	defer cancel()
	store, err := openManagerStore(n.cfg.ManagerStore)
	if err != nil {
		return err
	}
	at := n.Addresses()
	n.agent, err = mgmt.Open(ctx, mgmt.Config{
		Dir:         n.dir.path(managerDir),
		Join:        n.cfg.Join,
		Partitions:  n.cfg.Partitions,
		Copies:      n.cfg.Copies,
		PeerAddress: at.Peer,
		SQLAddress:  at.SQL,
		HTTPAddress: at.HTTP,
		Zone:        n.cfg.Zone,
		Capacity:    n.cfg.Capacity,
		Store:       store,
		Vitals:      n.vitals,
		Network:     newManagerNetwork(n.transport),
		Logger:      n.cfg.Logger,
	})
	if err != nil {
		return err
	}
	return n.dir.checkIdentity(n.agent.Identity())
}

// assemble builds the parts, bottom up, and then lets the peers in.
func (n *Node) assemble() (err error) {
	id := n.agent.Identity()
	n.replicas, err = partition.Open(partition.Config{
		Node:        id.Node,
		Partitions:  id.Partitions,
		FS:          vfs.Default,
		Dir:         n.dir.path(replicasDir),
		MemoryBytes: n.cfg.MemoryBytes / 2,
		Network:     n.transport.Endpoint(partitionService, rpc.Hot),
		Bulk:        n.transport.Endpoint(partitionService, rpc.Bulk),
		Nudge:       n.agent.Nudge,
		Busy:        n.busy,
		Fail:        func(err error) { n.fail(fmt.Errorf("storage failed: %w", err)) },
		Logger:      n.cfg.Logger,
	})
	if err != nil {
		return fmt.Errorf("data directory %s: %w", n.dir.root, err)
	}
	member := n.dir.manifest
	member.Cluster, member.Node = id.Cluster, id.Node
	if err := n.dir.record(member); err != nil {
		return err
	}

	n.txns = txn.New(txn.Config{
		Node:     id.Node,
		Replicas: n.replicas,
		Manager:  n.agent,
		Network:  n.transport.Endpoint(txnService, rpc.Hot),
	})

	var rootPassword string
	if id.Founder() && !n.dir.Served {
		if rootPassword, err = n.dir.rootPassword(&n.cfg, n.Addresses().SQL); err != nil {
			return err
		}
	}
	n.sql, err = sqlfront.New(sqlfront.Config{
		Node:         id.Node,
		Txns:         n.txns,
		Cluster:      n.agent,
		Network:      n.transport.Endpoint(sqlService, rpc.Hot),
		TLS:          n.clientTLS,
		RSAKey:       n.rsaKey,
		RootPassword: rootPassword,
		Logger:       n.cfg.Logger,
	})
	if err != nil {
		return err
	}

	n.sql.Admin().AddOperations(n.operations()...)

	n.transport.Handle(managerService, managerHandler{n.agent})
	n.transport.Handle(partitionService, n.replicas)
	n.transport.Handle(txnService, n.txns)
	n.transport.Handle(sqlService, n.sql)
	n.transport.Start(rpc.Member{Cluster: id.Cluster, Node: id.Node, Directory: n.agent})
	return nil
}

// drain turns new clients away, and lets the others work on while the partitions move.
func (n *Node) drain() {
	n.cfg.Logger.Info("stopping")
	_ = n.ports.sql.Close()
	ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	if err := n.agent.Drain(ctx); err != nil {
		n.cfg.Logger.Warn("stopping without a full handover", "error", err)
	}
}

// closeInTime does not wait for ever, since a failing disk may never answer.
func (n *Node) closeInTime() error {
	closed := make(chan error, 1)
	go func() { closed <- n.close() }()
	select {
	case err := <-closed:
		return err
	case <-time.After(closeLimit):
		return fmt.Errorf("did not close within %v", closeLimit)
	}
}

// close stops each part after those that call it.
func (n *Node) close() error {
	errs := []error{n.web.Close()}
	if n.sql != nil {
		errs = append(errs, n.sql.Close())
	}
	if n.agent != nil {
		errs = append(errs, n.agent.Close())
	}
	n.transport.Close()
	if n.txns != nil {
		n.txns.Close()
	}
	if n.replicas != nil {
		errs = append(errs, n.replicas.Close())
	}
	n.ports.close()
	return errors.Join(append(errs, n.dir.close())...)
}
