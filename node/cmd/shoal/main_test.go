package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The tests run this binary again as the command. So does the demo, for its nodes.
const actAsCommand = "TEST_ACT_AS_SHOAL"

func TestMain(m *testing.M) {
	if os.Getenv(actAsCommand) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// command runs shoal with free ports. Leading arguments such as A=b set variables.
func command(t *testing.T, args ...string) *exec.Cmd {
	env := []string{actAsCommand + "=1", "SHOAL_PEER=127.0.0.1:0", "SHOAL_HTTP=127.0.0.1:0", "SHOAL_SQL=127.0.0.1:0"}
	for ; strings.Contains(args[0], "="); args = args[1:] {
		env = append(env, args[0])
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = env
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	out, err := command(t, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, out)
	}
	return string(out)
}

func fails(t *testing.T, reason string, args ...string) {
	t.Helper()
	cmd := command(t, args...)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), reason) {
		t.Errorf("%q: %v, want status 1 and %q in\n%s", args, cmd.ProcessState, reason, out)
	}
}

// start runs a command until it prints ready. stop wants it to end cleanly on SIGTERM.
func start(t *testing.T, ready string, args ...string) (output string, stop func()) {
	t.Helper()
	cmd := command(t, args...)
	pipe, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(pipe); !strings.Contains(output, ready); output += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("%q ended early:\n%s", args, output)
		}
	}
	return output, func() {
		t.Helper()
		_ = cmd.Process.Signal(syscall.SIGTERM)
		rest, _ := io.ReadAll(pipe)
		if err := cmd.Wait(); err != nil {
			t.Errorf("%q after SIGTERM: %v\n%s", args, err, rest)
		}
	}
}

// find returns the address that follows a label.
func find(output, label string) string {
	return regexp.MustCompile(label + `(127\.0\.0\.1:\d+)`).FindStringSubmatch(output)[1]
}

func TestBadSettingsAreRefused(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())

	data := "SHOAL_DATA=" + t.TempDir()
	fails(t, "SHOAL_COPIES: invalid argument", data, "SHOAL_COPIES=many", "serve")
	fails(t, "--partitions must be", data, "SHOAL_PARTITIONS=8", "serve", "--partitions", "0")
	fails(t, "--memory takes a size", data, "serve", "--memory", "plenty")
	fails(t, "--join takes peer addresses", data, "serve", "--join", "127.0.0.1")
	fails(t, "set SHOAL_CLUSTER_KEY", data, "serve", "--join", taken.Addr().String())
	fails(t, "--sql takes host:port", data, "serve", "--sql", "")
	fails(t, "address already in use", data, "serve", "--sql", taken.Addr().String())
	fails(t, "SHOAL_SQL_PORT", "demo", "--dir", t.TempDir(), "--sql-port", port)
}

func TestServeAndShell(t *testing.T) {
	dir := t.TempDir()
	log, stop := start(t, "msg=serving", "SHOAL_CLUSTER_KEY=key", "SHOAL_ROOT_PASSWORD=secret", "serve", "--data", dir)
	address := "SHOAL_SQL=" + find(log, "sql=")
	sql := func(args ...string) []string {
		return append([]string{address, "SHOAL_ROOT_PASSWORD=secret", "sql"}, args...)
	}
	want := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}

	want(succeeds(t, sql("--tls-ca", filepath.Join(dir, "tls.crt"), "-e", `
		CREATE DATABASE d; USE d;
		CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(9), f DOUBLE, b TINYINT(1));
		INSERT INTO t VALUES (1, 'a;\tb', 1e6, 2), (20, NULL, 1e30, 0);
		SELECT * FROM t ORDER BY id`)...),
		"id\tnote\tf\tb\n1\ta;\\tb\t1000000\t2\n20\tNULL\t1e30\t0\n")
	want(succeeds(t, sql("d", "-t", "-e", "SELECT id, '魚' AS fish FROM t ORDER BY id; SELECT 1 AS a, 2 AS bc\\G")...), `+----+------+
| id | fish |
+----+------+
|  1 | 魚   |
| 20 | 魚   |
+----+------+
*************************** 1. row ***************************
 a: 1
bc: 2
`)
	fails(t, "ERROR 1062 (23000) at line 2: ", sql("d", "-e", "\nINSERT INTO t (id) VALUES (1); DELETE FROM t")...)
	fails(t, "went on", sql("-f", "-e", "nonsense; SELECT 'went on'")...)
	fails(t, "ERROR 1045 (28000): ", address, "sql", "-e", "SELECT 1")

	fails(t, "in use by another process", "serve", "--data", dir)
	fails(t, "wrong cluster key", "SHOAL_CLUSTER_KEY=other", "serve", "--data", t.TempDir(), "--join", find(log, "peer="))

	other := t.TempDir()
	_, stopOther := start(t, "msg=serving", "SHOAL_CLUSTER_KEY=key", "serve", "--data", other)
	stopOther()
	fails(t, "another cluster", "SHOAL_CLUSTER_KEY=key", "serve", "--data", other, "--join", find(log, "peer="))

	stop()
	log, stop = start(t, "msg=serving", "SHOAL_CLUSTER_KEY=key", "serve", "--data", dir)
	defer stop()
	address = "SHOAL_SQL=" + find(log, "sql=")
	want(succeeds(t, sql("-N", "-e", "SELECT COUNT(*) FROM d.t")...), "2\n")
}

func TestDemoResumes(t *testing.T) {
	dir := t.TempDir()
	demo := []string{"demo", "--dir", dir, "--sql-port", "0", "--peer-port", "0", "--http-port", "0"}
	login := "SHOAL_DEFAULTS_FILE=" + filepath.Join(dir, "node1", "client.cnf")

	output, stop := start(t, "Ctrl-C", demo...)
	succeeds(t, login, "sql", "--sql", find(output, "node 2 +"), "-e", "DELETE FROM harbour.boats WHERE id = 1")
	stop()

	output, stop = start(t, "Ctrl-C", demo...)
	defer stop()
	third := find(output, "node 3 +")
	if got := succeeds(t, login, "sql", "--sql", third, "-Ne", "SELECT COUNT(*) FROM harbour.boats"); got != "3\n" {
		t.Errorf("%s boats are left, want 3", got)
	}
	var status clusterStatus
	if err := json.Unmarshal([]byte(succeeds(t, login, "status", "--sql", third, "--json")), &status); err != nil {
		t.Fatal(err)
	}
	if len(status.Nodes) != 3 || status.Nodes[2].SQLAddress != third || status.Partitions != 128 || status.FewestCopies != 3 {
		t.Errorf("status is %+v", status)
	}
}
