package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/shoaldb/shoal/mgmt"
	"github.com/shoaldb/shoal/partition/layout"
)

// directoryFormat is the newest arrangement of the data directory that this build knows.
const directoryFormat = 1

// The entries of a data directory.
const (
	// ClusterKeyFile and ClientFile hold the secrets that a founder made up.
	ClusterKeyFile = "cluster.key"
	ClientFile     = "client.cnf"

	lockFile     = "LOCK"
	manifestFile = "shoal.json"
	tlsCertFile  = "tls.crt"
	tlsKeyFile   = "tls.key"
	rsaKeyFile   = "rsa.key"
	managerDir   = "manager"
	replicasDir  = "replicas"
)

// manifest records how far a directory has come. Each step is recorded after it
// is durable, and may be repeated, so a crash at any point only means a new try.
type manifest struct {
	Format int `json:"format"`
	// Cluster and Node are set once the node has an identity and a store, and before it holds any data.
	Cluster string      `json:"cluster,omitempty"`
	Node    layout.Node `json:"node,omitempty"`
	// Served is set once the cluster's accounts are known to exist.
	Served bool `json:"served,omitempty"`
}

// directory is a data directory that this process has locked.
type directory struct {
	root string
	lock *flock.Flock
	manifest
}

func openDirectory(root string) (*directory, error) {
	d := &directory{root: root, lock: flock.New(filepath.Join(root, lockFile))}
	if err := d.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", root, err), d.close())
	}
	return d, nil
}

func (d *directory) open() error {
	if !exists(d.root) {
		if err := os.MkdirAll(d.root, 0o700); err != nil {
			return err
		}
		if err := syncDir(filepath.Dir(filepath.Clean(d.root))); err != nil {
			return err
		}
	}
	switch locked, err := d.lock.TryLock(); {
	case err != nil:
		return err
	case !locked:
		return errors.New("it is in use by another process")
	}

	text, err := os.ReadFile(d.path(manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return d.initialise()
	}
	if err != nil {
		return err
	}
	// A newer format may have changed any other field.
	var header struct{ Format int }
	if json.Unmarshal(text, &header) == nil && header.Format > directoryFormat {
		return fmt.Errorf("it has format %d, newer than the %d that this shoal knows: use a newer shoal", header.Format, directoryFormat)
	}
	if json.Unmarshal(text, &d.manifest) != nil || d.Format < 1 {
		return fmt.Errorf("its %s is damaged", manifestFile)
	}
	// A node that has lost part of what it stored must not vote or serve as its old self (R11).
	for _, part := range []string{managerDir, replicasDir} {
		if entries, _ := os.ReadDir(d.path(part)); d.used() && len(entries) == 0 {
			return fmt.Errorf("it belongs to node %d but has lost %s/: join the cluster anew with an empty directory", d.Node, part)
		}
	}
	return nil
}

func (d *directory) initialise() error {
	for _, part := range []string{managerDir, replicasDir} {
		if exists(d.path(part)) {
			return fmt.Errorf("it has %s/ but no %s, so it is damaged or not Shoal's", part, manifestFile)
		}
	}
	d.Format = directoryFormat
	return d.save()
}

func (d *directory) used() bool { return d.Node != 0 }

// checkIdentity refuses a manager's store that does not belong with the rest.
func (d *directory) checkIdentity(id mgmt.Identity) error {
	if d.used() && (d.Cluster != id.Cluster || d.Node != id.Node) {
		return fmt.Errorf("data directory %s: it belongs to node %d of cluster %s, but its %s/ to node %d of cluster %s",
			d.root, d.Node, d.Cluster, managerDir, id.Node, id.Cluster)
	}
	return nil
}

// record saves the manifest, if m is news.
func (d *directory) record(m manifest) error {
	if m == d.manifest {
		return nil
	}
	d.manifest = m
	return d.save()
}

func (d *directory) save() error {
	text, err := json.Marshal(d.manifest)
	if err != nil {
		return err
	}
	return d.write(manifestFile, append(text, '\n'))
}

// write replaces a file, whole and durably. Only its owner can read it.
func (d *directory) write(name string, content []byte) error {
	err := renameio.WriteFile(d.path(name), content, 0o600, renameio.WithTempDir(d.root), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	return syncDir(d.root)
}

func (d *directory) path(name string) string { return filepath.Join(d.root, name) }

func (d *directory) close() error { return d.lock.Close() }

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// exists errs towards yes, so that nothing is made anew because it could not be read.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
