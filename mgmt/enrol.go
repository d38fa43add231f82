package mgmt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

const joinPause = 100 * time.Millisecond

// enrol makes an unused directory a member's. Saving the identity is its last
// step, and all the steps before it can be repeated after a crash.
func enrol(ctx context.Context, cfg Config, dir *directory) error {
	admission := &reply{Cluster: rand.Text(), Node: founder, Partitions: cfg.Partitions}
	founding := len(cfg.Join) == 0
	if !founding {
		var err error
		if admission, err = join(ctx, cfg, dir.papers.Load().Token); err != nil {
			return err
		}
	}
	if cfg.Store == nil {
		if err := state.CreateRaft(filepath.Join(cfg.Dir, raftDir), admission.Node, founding); err != nil {
			return fmt.Errorf("create the manager's store: %w", err)
		}
	} else if contents, err := cfg.Store.Read(ctx); err != nil {
		return fmt.Errorf("read the manager's store: %w", err)
	} else if founding && contents.Revision > 0 {
		return errors.New("the manager's store has a cluster already: give --join to enter it, or a database of its own to a new one")
	} else if _, err := storedRecord(contents, admission.Cluster); err != nil && !founding {
		return err
	}
	return dir.update(func(p *papers) {
		p.Cluster, p.Node, p.Partitions, p.Peers = admission.Cluster, admission.Node, admission.Partitions, admission.Peers
		if p.ExternalStore = cfg.Store != nil; founding {
			p.SeedCopies = cfg.Copies
		}
	})
}

// join asks each address in turn until one has this node admitted.
func join(ctx context.Context, cfg Config, token string) (*reply, error) {
	addresses := cfg.otherAddresses()
	if len(addresses) == 0 {
		return nil, fmt.Errorf("cannot join %s: that is this node's own address", cfg.PeerAddress)
	}
	req := &request{Verb: verbJoin, Registration: &registration{Token: token, Member: cfg.member(), ExternalStore: cfg.Store != nil}}
	warnAt := cfg.Clock() + time.Second
	var cause error
	for i := 0; ; i++ {
		address := addresses[i%len(addresses)]
		admission, err := callAddress(ctx, cfg.Network, address, req, callTimeout)
		if err == nil && admission.Objection != "" {
			return nil, fmt.Errorf("cannot join %s: %s", address, admission.Objection)
		}
		if err == nil && admission.Refusal == accepted {
			return admission, nil
		}
		if err == nil {
			err = errors.New("its cluster has no manager at the moment")
		}
		var lasting interface{ Permanent() bool }
		if errors.As(err, &lasting) && lasting.Permanent() {
			return nil, fmt.Errorf("cannot join %s: %w", address, err)
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if cfg.Clock() >= warnAt {
			cfg.Logger.Warn("cannot join yet; still trying", "address", address, "cause", err)
			warnAt = cfg.Clock() + warnEvery
		}
		if !sleep(ctx, joinPause) {
			return nil, fmt.Errorf("gave up joining %s: %w: %w", strings.Join(addresses, ","), ctx.Err(), cause)
		}
	}
}

func (c Config) otherAddresses() []string {
	return slices.DeleteFunc(slices.Clone(c.Join), func(address string) bool { return address == c.PeerAddress })
}

func (c Config) member() layout.Member {
	return layout.Member{
		PeerAddress: c.PeerAddress, SQLAddress: c.SQLAddress, HTTPAddress: c.HTTPAddress,
		Zone: c.Zone, Capacity: c.Capacity,
	}
}

// seed returns a new cluster's record. The founder's first registration starts epoch 1.
func seed(cfg Config, p *papers) *record {
	member := cfg.member()
	member.Node = founder
	roles := slices.Repeat([]layout.Roles{{Owner: founder}}, p.Partitions)
	return &record{
		Cluster: p.Cluster,
		Tables: layout.Tables{
			Version: 1, Copies: p.SeedCopies, Members: []layout.Member{member},
			Current: roles, Next: roles, Target: slices.Repeat([][]layout.Node{{founder}}, p.Partitions),
		},
		Enrolments: []enrolment{{Joined: p.Token}},
		LastNode:   founder,
	}
}
