// Package pgtest runs a PostgreSQL server for one test.
package pgtest

import (
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// debianPrograms are not on the PATH.
const debianPrograms = "/usr/lib/postgresql/*/bin"

// Server listens only on a socket in its own directory.
type Server struct {
	URL string

	tb      testing.TB
	dir     string
	account *syscall.Credential
}

// Start makes a new database cluster and starts its server, until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	// No other account can enter tb.TempDir, and its name is too long for a socket.
	dir, err := os.MkdirTemp("", "shoal-pg-") //nolint:usetesting // see above
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &Server{URL: "postgres://shoal@/postgres?host=" + url.QueryEscape(dir), tb: tb, dir: dir}
	if os.Geteuid() == 0 {
		if err := s.giveTo("nobody"); err != nil {
			tb.Fatal(err)
		}
	}
	s.run("initdb", "--username=shoal", "--auth=trust", "--no-sync")
	s.control("start")
	tb.Cleanup(func() { s.control("stop") })
	return s
}

// giveTo picks another account, as PostgreSQL refuses to run as root.
func (s *Server) giveTo(name string) error {
	account, err := user.Lookup(name)
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.dir, uid, gid)
}

// Crash stops the server without a checkpoint, and starts it again with settings such as "fsync=off".
func (s *Server) Crash(settings ...string) { s.control("restart", settings...) }

func (s *Server) control(action string, settings ...string) {
	options := strings.Join(append([]string{"-k " + s.dir, "listen_addresses="}, settings...), " -c ")
	s.run("pg_ctl", action, "--wait", "--mode=immediate", "--log="+filepath.Join(s.dir, "log"), "--options="+options)
}

func (s *Server) run(program string, args ...string) {
	s.tb.Helper()
	if found, _ := filepath.Glob(filepath.Join(debianPrograms, program)); len(found) > 0 {
		program = found[len(found)-1]
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "PGDATA="+filepath.Join(s.dir, "data"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	if output, err := cmd.CombinedOutput(); err != nil {
		s.tb.Fatalf("%s: %v\n%s", program, err, output)
	}
}
