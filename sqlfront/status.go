package sqlfront

import (
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"time"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/sqlfront/wire"
)

// activity is what SHOW PROCESSLIST says of a session. Cached plans do not update it.
type activity struct {
	database, query string
	since           time.Time
}

func (s *session) show(query string) {
	s.activity.Store(&activity{database: s.sql.GetCurrentDatabase(), query: query, since: time.Now()})
}

// Processes lists this node's connections.
func (s *session) Processes() []sql.Process {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	var list []sql.Process
	for id, other := range s.server.sessions {
		now := other.activity.Load()
		p := sql.Process{
			Connection: id, User: other.login.User, Host: other.conn.RemoteAddr().String(),
			Database: now.database, Command: sql.ProcessCommandSleep, Query: now.query, StartedAt: now.since,
		}
		if _, tcp := other.conn.RemoteAddr().(*net.TCPAddr); !tcp {
			p.Host = other.conn.Host()
		}
		if now.query != "" {
			p.Command = sql.ProcessCommandQuery
		}
		list = append(list, p)
	}
	slices.SortFunc(list, func(a, b sql.Process) int { return cmp.Compare(a.Connection, b.Connection) })
	return list
}

// Kill reaches this node's connections.
func (s *session) Kill(connection uint32, queryOnly bool) error {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	switch victim := s.server.sessions[connection]; {
	case victim == nil:
		return wire.Errorf(1094, "HY000", "Unknown thread id: %d", connection)
	case queryOnly:
		victim.conn.Interrupt()
	default:
		victim.conn.Close()
	}
	return nil
}

// StatusVariables are this node's.
func (s *session) StatusVariables() map[string]any {
	stats := s.server.protocol.Stats()
	cipher, version := "", ""
	if state := s.conn.TLS(); state != nil {
		cipher, version = tls.CipherSuiteName(state.CipherSuite), "TLSv"+tls.VersionName(state.Version)[len("TLS "):]
	}
	return map[string]any{
		"Connections":             stats.Connections,
		"Questions":               stats.Commands,
		"Shoal_engine_statements": s.server.engineStatements.Load(),
		"Shoal_plan_cache_hits":   s.server.plans.Hits(),
		"Shoal_plan_cache_misses": s.server.plans.Misses(),
		"Ssl_cipher":              cipher,
		"Ssl_version":             version,
		"Threads_connected":       stats.Connected,
		"Uptime":                  int64(stats.Uptime.Seconds()),
	}
}

// ClientFile serves LOAD DATA LOCAL. The file cannot be read twice, so the statement cannot start again.
func (s *session) ClientFile(name string) (io.Reader, error) {
	s.unrepeatable = true
	return s.output.RequestFile(name)
}
