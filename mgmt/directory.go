package mgmt

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

const (
	identityFile = "identity.json"
	raftDir      = "raft"
)

// papers is what a node remembers of itself and its peers.
type papers struct {
	Format int `json:"format"`
	// Token makes joining idempotent. It is all that there is until the node is a member.
	Token      string      `json:"token"`
	Cluster    string      `json:"cluster,omitempty"`
	Node       layout.Node `json:"node,omitempty"`
	Partitions int         `json:"partitions,omitempty"`
	// ExternalStore says that the cluster's manager keeps its state outside the nodes.
	ExternalStore bool `json:"external_store,omitempty"`
	// SeedCopies is set on a founder until it has stored the first tables.
	SeedCopies int `json:"seed_copies,omitempty"`
	// Peers is sorted by node, and includes this one.
	Peers []peer `json:"peers,omitempty"`
}

// directory keeps the papers on disk. Readers never wait for it.
type directory struct {
	path   string
	saving sync.Mutex
	papers atomic.Pointer[papers]
}

func openDirectory(path string) (*directory, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	d := &directory{path: path}
	p := new(papers)
	d.papers.Store(p)
	file := filepath.Join(path, identityFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		err := d.update(func(p *papers) { p.Format, p.Token = format, rand.Text() })
		return d, errors.Join(err, state.SyncDir(filepath.Dir(path)))
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, p); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", file, err)
	}
	if p.Format != format {
		return nil, fmt.Errorf("%s has format %d, and this version reads only format %d", file, p.Format, format)
	}
	return d, nil
}

// update saves a change, and only then lets it be seen.
func (d *directory) update(change func(*papers)) error {
	d.saving.Lock()
	defer d.saving.Unlock()
	p := *d.papers.Load()
	p.Peers = slices.Clone(p.Peers)
	change(&p)
	data, err := json.MarshalIndent(p, "", "\t")
	if err != nil {
		return err
	}
	if err := replaceFile(filepath.Join(d.path, identityFile), append(data, '\n')); err != nil {
		return fmt.Errorf("save the node's identity: %w", err)
	}
	d.papers.Store(&p)
	return nil
}

func replaceFile(path string, data []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return state.SyncDir(filepath.Dir(path))
}

func (d *directory) peers() []peer { return d.papers.Load().Peers }

// members returns, in rising order, the known nodes that have not been removed.
func (d *directory) members() (nodes []layout.Node) {
	for _, p := range d.peers() {
		if !p.removed() {
			nodes = append(nodes, p.Node)
		}
	}
	return nodes
}

func (d *directory) removed(n layout.Node) bool {
	p, _ := d.papers.Load().peer(n)
	return p.removed()
}

// learn saves the addresses that are news.
func (d *directory) learn(peers []peer) error {
	if !slices.ContainsFunc(peers, d.papers.Load().isNews) {
		return nil
	}
	return d.update(func(p *papers) {
		for _, heard := range peers {
			if p.isNews(heard) {
				p.put(heard)
			}
		}
	})
}

// checkStore refuses another kind of store than the cluster has: a node that used it would lead a cluster of its own.
func (p *papers) checkStore(store state.External) error { return p.checkStoreKind(store != nil) }

func (p *papers) checkStoreKind(external bool) error {
	switch {
	case p.ExternalStore && !external:
		return errors.New("the cluster keeps its manager's state in PostgreSQL, so each node needs --manager-store")
	case !p.ExternalStore && external:
		return errors.New("the cluster keeps its manager's state in its nodes, so it takes no --manager-store")
	default:
		return nil
	}
}

func (p *papers) isNews(heard peer) bool {
	known, ok := p.peer(heard.Node)
	return heard.Node != p.Node && (!ok || heard.Run >= known.Run && heard != known)
}

func (p *papers) peer(n layout.Node) (peer, bool) {
	if i, found := p.find(n); found {
		return p.Peers[i], true
	}
	return peer{}, false
}

func (p *papers) put(entry peer) {
	if i, found := p.find(entry.Node); found {
		p.Peers[i] = entry
	} else {
		p.Peers = slices.Insert(p.Peers, i, entry)
	}
}

func (p *papers) find(n layout.Node) (int, bool) {
	return slices.BinarySearchFunc(p.Peers, n, func(e peer, n layout.Node) int { return cmp.Compare(e.Node, n) })
}
