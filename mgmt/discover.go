package mgmt

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

const (
	// greetedPeers bounds one round of greetings, so that a large cluster without a leader does not flood itself.
	greetedPeers = 8
	greetEvery   = 100 * time.Millisecond
)

// findLeaders greets peers whenever the agent knows of no leader. Greetings also
// spread addresses, which is how nodes that have all moved come to hold an election.
func (a *Agent) findLeaders() {
	for a.life.Err() == nil {
		current := a.router.get()
		if current.leader != 0 {
			<-current.held.Done()
			sleep(a.life, retryPause)
			continue
		}
		if a.manager.Load() != nil {
			a.router.replace(current, a.id.Node)
			continue
		}
		a.greet(current.held, func(_ string, greeting *reply) {
			if greeting.Node != a.id.Node {
				a.router.replace(current, greeting.Node)
			}
		})
		sleep(current.held, greetEvery)
	}
}

// knownLeader returns the leader if this node has fresh proof of one, or else zero.
func (a *Agent) knownLeader() layout.Node {
	if m := a.manager.Load(); m != nil && m.leased() {
		return a.id.Node
	}
	if a.clock() < a.lease.Load().end {
		return a.router.get().leader
	}
	return 0
}

// greet calls the addresses to join and some known peers, all at once, and passes on their answers one at a time.
func (a *Agent) greet(ctx context.Context, heard func(address string, greeting *reply)) {
	addresses, peers := a.cfg.otherAddresses(), a.dir.peers()
	for _, i := range rand.Perm(len(peers))[:min(len(peers), greetedPeers)] {
		if address := peers[i].Address; address != "" && address != a.cfg.PeerAddress && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	req := a.sign(&request{Verb: verbGreet, Peers: []peer{a.self()}}, 0)
	var calls sync.WaitGroup
	var mu sync.Mutex
	for _, address := range addresses {
		calls.Go(func() {
			if greeting, err := callAddress(ctx, a.cfg.Network, address, req, probeTimeout); err == nil {
				if a.learn(greeting.Peers); greeting.Refusal == refusedRemoved {
					a.end(ErrRemoved)
				}
				mu.Lock()
				defer mu.Unlock()
				heard(address, greeting)
			}
		})
	}
	calls.Wait()
}

// checkJoinAddresses refuses to resume if Config.Join leads to another cluster and nothing leads to this one.
func (a *Agent) checkJoinAddresses() error {
	if len(a.cfg.otherAddresses()) == 0 {
		return nil
	}
	ctx, found := context.WithCancel(a.life)
	defer found()
	var foreign error
	a.greet(ctx, func(address string, greeting *reply) {
		if greeting.Refusal == accepted {
			found()
		} else if slices.Contains(a.cfg.Join, address) {
			foreign = fmt.Errorf("%w than the node at %s", ErrOtherCluster, address)
		}
	})
	if ctx.Err() != nil {
		return nil
	}
	return foreign
}
