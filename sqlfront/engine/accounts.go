package engine

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/mysql_db"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/wire"
)

// The engine keeps accounts in memory, inside an analyzer. A shared analyzer's are never
// changed: a statement that changes accounts gets an analyzer of its own, which saves
// them in a draft, and each node makes a new shared one when that version arrives.

// Account is what a login needs to know.
type Account struct {
	wire.Account
	Locked bool
	// NeedsTLS and NeedsCertificate come from REQUIRE.
	NeedsTLS, NeedsCertificate bool
}

// Found gives a new cluster's catalog its first account, root, which may log in from anywhere.
func Found(d *catalog.Draft, rootPassword string) error {
	if rootPassword == "" {
		return errors.New("root needs a password")
	}
	accounts := mysql_db.CreateEmptyMySQLDb()
	accounts.SetPersister(accountSaver{d})
	editor := accounts.Editor()
	defer editor.Close()
	editor.PutUser(&mysql_db.User{
		User:                "root",
		Host:                "%",
		PrivilegeSet:        mysql_db.NewPrivilegeSetWithAllPrivileges(),
		Plugin:              string(wire.CachingSHA2),
		AuthString:          wire.CachingSHA2.Hash(rootPassword),
		PasswordLastChanged: time.Now().UTC(),
	})
	return accounts.Persist(nil, editor)
}

// accountSaver without a draft saves nothing: FLUSH PRIVILEGES has nothing to do.
type accountSaver struct{ draft *catalog.Draft }

func (a accountSaver) Persist(_ *sql.Context, data []byte) error {
	if a.draft != nil {
		a.draft.PutAccounts(data)
	}
	return nil
}

func newGuardedAnalyzer(accounts *catalog.Accounts, draft *catalog.Draft) (*analyzer.Analyzer, error) {
	if accounts == nil {
		return nil, sqlError(1053, "08S01", "The server is still starting")
	}
	a := newAnalyzer()
	a.Catalog.MySQLDb.SetPersister(accountSaver{draft})
	a.Catalog.MySQLDb.SetEnabled(true)
	return a, a.Catalog.MySQLDb.LoadData(nil, accounts.Data)
}

// guardedAnalyzer returns an analyzer with the node's newest accounts.
func (e *Engine) guardedAnalyzer() (*analyzer.Analyzer, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	accounts := e.catalog.Snapshot().Accounts()
	if e.guarded == nil || e.guardedVersion != accounts.Version {
		a, err := newGuardedAnalyzer(accounts, nil)
		if err != nil {
			return nil, err
		}
		e.guarded, e.guardedVersion = a, accounts.Version
	}
	return e.guarded, nil
}

func (s *Session) analyzer() (*analyzer.Analyzer, error) {
	a, err := s.engine.guardedAnalyzer()
	s.checkPrivilegesWith(a)
	return a, err
}

func (s *Session) checkPrivilegesWith(a *analyzer.Analyzer) {
	if s.guarded != a {
		s.guarded = a
		s.SetPrivilegeSet(nil, 0)
	}
}

// Account finds the account that a client at host means by user.
func (e *Engine) Account(user, host string) (account Account, found bool, err error) {
	a, err := e.guardedAnalyzer()
	if err != nil {
		return Account{}, false, err
	}
	reader := a.Catalog.MySQLDb.Reader()
	defer reader.Close()
	u := a.Catalog.MySQLDb.GetUser(specificFirst{reader}, user, host, false)
	if u == nil {
		return Account{}, false, nil
	}
	return Account{
		Account:          wire.Account{User: u.User, Host: u.Host, Plugin: wire.Plugin(u.Plugin), Hash: u.AuthString},
		Locked:           u.Locked || u.IsRole,
		NeedsTLS:         u.SslType != "",
		NeedsCertificate: u.SslType != "" && u.SslType != "ANY",
	}, true, nil
}

// specificFirst orders a user's accounts as MySQL does, since the engine takes the first that matches.
type specificFirst struct{ *mysql_db.Reader }

func (r specificFirst) GetUsersByUsername(name string) []*mysql_db.User {
	literalBytes := func(u *mysql_db.User) int {
		if i := strings.IndexByte(u.Host, '%'); i >= 0 {
			return i
		}
		return math.MaxInt
	}
	return slices.SortedStableFunc(slices.Values(r.Reader.GetUsersByUsername(name)), func(a, b *mysql_db.User) int {
		return cmp.Compare(literalBytes(b), literalBytes(a))
	})
}

// requireGlobal checks for a privilege on *.*.
func (s *Session) requireGlobal(ctx *sql.Context, privilege sql.PrivilegeType) error {
	if s.guarded.Catalog.MySQLDb.UserHasPrivileges(ctx, sql.NewPrivilegedOperation(sql.PrivilegeCheckSubject{}, privilege)) {
		return nil
	}
	return sqlError(1227, "42000", "Access denied; you need (at least one of) the %s privilege(s) for this operation", privilege)
}
