package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/shoaldb/shoal/mgmt"
	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

// Recover brings the manager back around the stopped node in dir, if consent, which is shown the plan, returns nil.
func Recover(ctx context.Context, dir, managerStore string, lost []layout.Node, consent func(*mgmt.Recovery) error) (err error) {
	if !exists(filepath.Join(dir, manifestFile)) {
		return fmt.Errorf("%s is not a node's data directory", dir)
	}
	d, err := openDirectory(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	store, err := openManagerStore(managerStore)
	if err != nil {
		return err
	} else if store != nil {
		defer store.Close()
	}
	plan, err := mgmt.PlanRecovery(ctx, d.path(managerDir), store, lost)
	if err != nil {
		return err
	}
	for _, member := range plan.Lost {
		if conn, err := net.DialTimeout("tcp", member.PeerAddress, time.Second); err == nil {
			_ = conn.Close()
			return fmt.Errorf("node %d is not lost: something answers at %s", member.Node, member.PeerAddress)
		}
	}
	if err := consent(plan); err != nil {
		return err
	}
	return plan.Apply()
}

// openManagerStore returns nil for the store that is embedded in the nodes.
func openManagerStore(url string) (state.External, error) {
	if url == "" {
		return nil, nil
	}
	store, err := state.OpenPostgres(url)
	if err != nil {
		return nil, fmt.Errorf("--manager-store: %w", err)
	}
	return store, nil
}
