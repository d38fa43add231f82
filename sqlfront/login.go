package sqlfront

import (
	"context"

	"github.com/shoaldb/shoal/sqlfront/engine"
	"github.com/shoaldb/shoal/sqlfront/wire"
)

// doorman is the server as package wire sees it.
type doorman struct{ *Server }

func (d doorman) Account(_ context.Context, c *wire.Conn, user string) (wire.Account, bool, error) {
	account, found, err := d.engine.Account(user, c.Host())
	return account.Account, found, clientError(err)
}

func (d doorman) Open(ctx context.Context, c *wire.Conn, login wire.Login) (wire.Session, error) {
	if err := d.admit(c, login); err != nil {
		return nil, clientError(err)
	}
	s := d.newSession(c, login)
	err := s.start()
	if err == nil {
		err = d.register(s)
	}
	if err == nil && login.Database != "" {
		err = s.Use(ctx, login.Database)
	}
	if err != nil {
		s.Close()
		return nil, clientError(err)
	}
	return s, nil
}

func (d doorman) admit(c *wire.Conn, login wire.Login) error {
	account, found, err := d.engine.Account(login.User, c.Host())
	switch {
	case err != nil:
		return err
	case c.TLS() == nil && engine.GlobalNumber("require_secure_transport") != 0:
		return wire.Errorf(3159, "HY000", "Connections using insecure transport are prohibited while --require_secure_transport=ON.")
	case !found || account.NeedsCertificate || account.NeedsTLS && c.TLS() == nil:
		return wire.Errorf(1045, "28000", "Access denied for user '%s'@'%s'", login.User, c.Host())
	case account.Locked:
		return wire.Errorf(3118, "HY000", "Access denied for user '%s'@'%s'. Account is locked.", login.User, c.Host())
	default:
		return nil
	}
}

func (s *Server) register(session *session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if int64(len(s.sessions)) >= engine.GlobalNumber("max_connections") {
		return wire.Errorf(1040, "08004", "Too many connections")
	}
	s.sessions[session.conn.ID()] = session
	return nil
}

func (s *Server) unregister(session *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, session.conn.ID())
}
