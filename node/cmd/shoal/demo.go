package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoaldb/shoal/node"
	"github.com/shoaldb/shoal/node/shell"
)

const (
	demoNodes      = 3
	demoStartLimit = 2 * time.Minute
)

//go:embed sample.sql
var sample string

func demoCommand() *cobra.Command {
	var d demo
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run three local nodes with a small sample",
		Long: `Run three nodes on this machine, load a small sample, and print how to connect.

Ctrl-C stops the nodes. Their data stays, and the next run resumes with it.
Each port is the first of three in a row; 0 picks any that are free.`,
		Example: `  shoal demo
  shoal demo --dir /tmp/shoal --sql-port 4000`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd)
			defer stop()
			d.out = cmd.OutOrStdout()
			err := d.run(ctx)
			if ctx.Err() == nil {
				return err
			}
			fmt.Fprintf(d.out, "Stopped. The data stays in %s.\n", d.dir)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&d.dir, "dir", ".data", "`directory` for the nodes' data and logs")
	flags.Uint16Var(&d.sqlPort, "sql-port", defaultSQLPort, "first `port` for MySQL clients")
	flags.Uint16Var(&d.peerPort, "peer-port", defaultPeerPort, "first `port` between nodes")
	flags.Uint16Var(&d.httpPort, "http-port", defaultHTTPPort, "first `port` for HTTP")
	offerVariables(flags)
	return cmd
}

type demo struct {
	dir                         string
	sqlPort, peerPort, httpPort uint16
	out                         io.Writer

	addresses [demoNodes]node.Addresses
	children  sync.WaitGroup
	// exits gets the fate of each node that ends.
	exits chan error
}

func (d *demo) run(ctx context.Context) error {
	if err := d.choosePorts(); err != nil {
		return err
	}
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	d.exits = make(chan error, demoNodes)
	ctx, stopNodes := context.WithCancel(ctx)
	defer d.children.Wait()
	defer stopNodes()

	fmt.Fprintf(d.out, "Starting %d nodes in %s ...\n", demoNodes, d.dir)
	if err := d.startNodes(ctx); err != nil {
		return err
	}
	c := client{address: d.addresses[0].SQL}
	if file := filepath.Join(d.nodeDir(0), node.ClientFile); exists(file) {
		c.defaultsFile = file
	}
	pool, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := d.await(ctx, func(ctx context.Context) error { return checkSpread(ctx, pool) }); err != nil {
		return err
	}
	if err := d.loadSample(ctx, pool); err != nil {
		return fmt.Errorf("load the sample: %w", err)
	}
	d.welcome(c)

	// The others carry on if a node is killed, which is worth seeing.
	for range demoNodes {
		select {
		case <-ctx.Done():
			return nil
		case err := <-d.exits:
			if ctx.Err() == nil {
				fmt.Fprintln(d.out, err)
			}
		}
	}
	return errors.New("all nodes have stopped")
}

// choosePorts holds each port until all are chosen, so that they differ.
func (d *demo) choosePorts() error {
	for i := range d.addresses {
		at := &d.addresses[i]
		for _, choice := range []struct {
			flag    string
			first   uint16
			address *string
		}{{"sql", d.sqlPort, &at.SQL}, {"peer", d.peerPort, &at.Peer}, {"http", d.httpPort, &at.HTTP}} {
			port := int(choice.first)
			if port != 0 {
				port += i
			}
			listener, err := net.Listen("tcp", loopback(port))
			if err != nil {
				return fmt.Errorf("%w\nStop what uses port %d, or choose others with --%s-port or SHOAL_%s_PORT",
					err, port, choice.flag, strings.ToUpper(choice.flag))
			}
			defer listener.Close()
			*choice.address = listener.Addr().String()
		}
	}
	return nil
}

func (d *demo) nodeDir(i int) string { return filepath.Join(d.dir, fmt.Sprint("node", i+1)) }

// startNodes admits new nodes one by one, so that their ids match their
// directories. Old ones start together, since none is ready without another.
func (d *demo) startNodes(ctx context.Context) error {
	key := os.Getenv(clusterKeyVariable)
	for i := range demoNodes {
		var join []string
		for j, at := range d.addresses {
			if j != i && exists(d.nodeDir(j)) {
				join = append(join, at.Peer)
			}
		}
		if saved, err := os.ReadFile(filepath.Join(d.nodeDir(0), node.ClusterKeyFile)); err == nil {
			key = string(saved)
		}
		if err := d.startNode(ctx, i, key, join); err != nil {
			return err
		}
		if i+1 < demoNodes && exists(d.nodeDir(i+1)) {
			continue
		}
		for _, at := range d.addresses[:i+1] {
			if err := d.await(ctx, func(ctx context.Context) error { return checkReady(ctx, at.HTTP) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *demo) startNode(ctx context.Context, i int, key string, join []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(d.nodeDir(i)+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	at := d.addresses[i]
	child := exec.CommandContext(ctx, self, "serve", "--data="+d.nodeDir(i), "--advertise=", fmt.Sprint("--copies=", demoNodes),
		"--sql="+at.SQL, "--peer="+at.Peer, "--http="+at.HTTP, "--join="+strings.Join(join, ","))
	child.Env = append(os.Environ(), clusterKeyVariable+"="+key)
	child.Stdout, child.Stderr = log, log
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	if err := child.Start(); err != nil {
		return err
	}
	d.children.Go(func() {
		_ = child.Wait()
		text, _ := os.ReadFile(log.Name())
		lines := strings.TrimSpace(string(text))
		d.exits <- fmt.Errorf("node %d has ended (%v). The last line of %s is:\n  %s",
			i+1, child.ProcessState, log.Name(), lines[strings.LastIndexByte(lines, '\n')+1:])
	})
	return nil
}

// await repeats check until it passes, unless a node ends first.
func (d *demo) await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, demoStartLimit)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case err := <-d.exits:
			return err
		case <-ctx.Done():
			return fmt.Errorf("the cluster is not ready; its logs are in %s: %w", d.dir, err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func checkReady(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reason, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", address, strings.TrimSpace(string(reason)))
	}
	return err
}

func checkSpread(ctx context.Context, pool *sql.DB) error {
	status, err := readStatus(ctx, pool)
	if err == nil && status.FewestCopies < demoNodes {
		return fmt.Errorf("%d copies are still being filled", len(status.Syncs))
	}
	return err
}

// loadSample runs until it has once run to its end. After that the sample is the user's to change or drop.
func (d *demo) loadSample(ctx context.Context, pool *sql.DB) error {
	mark := filepath.Join(d.dir, "sample.loaded")
	if exists(mark) {
		return nil
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	sh := shell.Shell{Conn: conn, Out: io.Discard, Err: io.Discard}
	if err := sh.Script(ctx, strings.NewReader(sample)); err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o600)
}

func (d *demo) welcome(c client) {
	fmt.Fprint(d.out, "\nShoal is ready. Every node takes reads and writes:\n\n")
	for i, at := range d.addresses {
		fmt.Fprintf(d.out, "  node %d   %s\n", i+1, at.SQL)
	}
	host, port, _ := net.SplitHostPort(c.address)
	password, ours, theirs := "$"+rootPasswordVariable, "", "-u root -p"
	if c.defaultsFile != "" {
		password, ours, theirs = c.defaultsFile, " --defaults-file "+c.defaultsFile, "--defaults-file="+c.defaultsFile
	}
	fmt.Fprintf(d.out, `
The user is root, and the password is in %[1]s. In another terminal:

  mysql %[2]s -h %[3]s -P %[4]s harbour
  %[5]s sql%[6]s --sql %[7]s harbour -e 'SELECT * FROM boats'
  %[5]s status%[6]s --sql %[7]s

Ctrl-C stops the nodes.
`, password, theirs, host, port, os.Args[0], ours, c.address)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
