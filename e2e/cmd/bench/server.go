package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shoaldb/shoal/e2e/cluster"
	"github.com/shoaldb/shoal/e2e/sysbench"
)

const (
	peerScript = "e2e/peer"
	peerPorts  = 43
)

// server is one side of the comparison: a Shoal cluster, or what peerScript started.
type server struct {
	name    string
	load    sysbench.Setup
	pids    []string
	shoal   *cluster.Cluster
	peerDir string
}

func (s *server) start(ctx context.Context, o *options, dir string) error {
	dir, err := os.MkdirTemp(dir, "")
	if err != nil {
		return err
	}
	if s.name == "shoal" {
		err = s.startShoal(ctx, o, dir)
	} else {
		err = s.startPeer(ctx, dir)
	}
	if err != nil {
		return err
	}
	return s.load.Prepare(ctx, "oltp_read_write")
}

func (s *server) startShoal(ctx context.Context, o *options, dir string) error {
	s.shoal = cluster.New(o.binary, dir, "--pprof")
	if err := s.shoal.Grow(ctx, o.nodes); err != nil {
		return err
	}
	s.load.Ports, s.load.Password = s.shoal.SQLPorts(), s.shoal.Password
	for _, p := range s.shoal.Processes() {
		s.pids = append(s.pids, strconv.Itoa(p.PID()))
	}
	db := cluster.Open(s.shoal.Nodes[0].SQL, s.shoal.Password, "")
	defer db.Close()
	_, err := db.ExecContext(ctx, "CREATE DATABASE "+sysbench.Database)
	return err
}

// startPeer sends all clients to the first node, since in some kinds only that one takes writes.
func (s *server) startPeer(ctx context.Context, dir string) error {
	port, err := cluster.FreePorts(peerPorts)
	if err != nil {
		return err
	}
	s.peerDir, s.load.Ports = dir, []int{port}
	if err := peer(ctx, "up", s.name, dir, strconv.Itoa(port)); err != nil {
		return err
	}
	pids, err := os.ReadFile(filepath.Join(dir, "pids"))
	s.pids = strings.Fields(string(pids))
	return err
}

func peer(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, peerScript, args...)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

func (s *server) stop() {
	if s.shoal != nil {
		s.shoal.Kill()
	}
	if s.peerDir != "" {
		_ = peer(context.Background(), "down", s.peerDir) // it prints what goes wrong
	}
}

// explain adds Shoal's logs to an error, as they are about to be removed.
func (s *server) explain(err error) error {
	var logs strings.Builder
	if s.shoal != nil {
		for i, p := range s.shoal.Processes() {
			fmt.Fprintf(&logs, "\nlog of node %d:\n%s", i+1, p.Log())
		}
	}
	return fmt.Errorf("%s: %w%s", s.name, err, &logs)
}
