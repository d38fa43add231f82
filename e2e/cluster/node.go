package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Node is a data directory with its ports, and the process that last ran on it.
type Node struct {
	*Process // nil until the first Start

	Dir             string
	SQLPort         int
	SQL, Peer, HTTP string
	// Join is given as --join at the next Start.
	Join []string

	cluster *Cluster
}

// Start launches the node and does not wait for it.
func (n *Node) Start() error {
	c := n.cluster
	args := []string{"serve", "--data", n.Dir, "--sql", n.SQL, "--peer", n.Peer, "--http", n.HTTP, "--join", strings.Join(n.Join, ",")}
	env := []string{"SHOAL_CLUSTER_KEY=" + c.Key, "SHOAL_ROOT_PASSWORD=" + c.Password}
	process, err := Launch(n.Dir+".log", env, c.Binary, append(args, c.Flags...)...)
	if err == nil {
		n.Process = process
	}
	return err
}

// AwaitReady returns once the node can commit.
func (n *Node) AwaitReady(ctx context.Context) error {
	return Await(ctx, func(ctx context.Context) error { return n.Get(ctx, "/readyz", io.Discard) }, n.Process)
}

// Get copies a page of the node's HTTP port to w.
func (n *Node) Get(ctx context.Context, path string, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.HTTP+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return &StatusError{fmt.Sprintf("%s: %s: %s", request.URL, response.Status, strings.TrimSpace(string(reason)))}
	}
	_, err = io.Copy(w, response.Body)
	return err
}

// StatusError is an HTTP answer other than 200.
type StatusError struct{ text string }

func (e *StatusError) Error() string { return e.text }
