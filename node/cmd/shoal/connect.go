package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"fmt"
	"os"
	"time"

	"github.com/chzyer/readline"
	"github.com/go-sql-driver/mysql"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shoaldb/shoal/node"
	"github.com/shoaldb/shoal/node/shell"
)

// connectLimit also covers the greeting, which a node sends only once it serves.
const connectLimit = 10 * time.Second

// client says how a command reaches a node.
type client struct {
	address, user, defaultsFile, authorityFile string
	database                                   string
}

func (c *client) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&c.address, "sql", "", "SQL `address` of any node, if not "+loopback(defaultSQLPort))
	flags.StringVarP(&c.user, "user", "u", "", "`account` to log in as, if not root")
	flags.StringVar(&c.defaultsFile, "defaults-file", "", "MySQL option `file` with user, password, host and port")
	flags.StringVar(&c.authorityFile, "tls-ca", "", "certificate `file` to verify the node against")
	offerVariables(flags)
}

// connected makes a command's RunE out of one that needs a connection.
func (c *client) connected(run func(cmd *cobra.Command, pool *sql.DB, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		pool, err := c.connect(cmd.Context())
		if err != nil {
			return err
		}
		defer pool.Close()
		return run(cmd, pool, args)
	}
}

// connect returns a pool that has logged in once.
func (c *client) connect(ctx context.Context) (*sql.DB, error) {
	cfg, err := c.config()
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	pool := sql.OpenDB(connector)
	if err := pool.PingContext(ctx); err != nil {
		_ = pool.Close()
		if ctx.Err() != nil {
			err = fmt.Errorf("no greeting within %v; the node's /readyz says why", connectLimit)
		}
		return nil, shell.Describe(err, shell.CannotConnect, "Can't connect to Shoal on "+cfg.Addr)
	}
	return pool, nil
}

func (c *client) config() (cfg *mysql.Config, err error) {
	var login node.Login
	if c.defaultsFile != "" {
		if login, err = node.ReadClientFile(c.defaultsFile); err != nil {
			return nil, err
		}
	}
	cfg = mysql.NewConfig()
	cfg.Net, cfg.Addr = "tcp", cmp.Or(c.address, login.Address, loopback(defaultSQLPort))
	cfg.User, cfg.Passwd = cmp.Or(c.user, login.User, "root"), login.Password
	cfg.DBName = c.database
	cfg.MultiStatements = true
	cfg.MaxAllowedPacket = 1 << 30 // the server has the say
	cfg.Logger = &mysql.NopLogger{}
	if cfg.TLS, err = c.tls(); err != nil {
		return nil, err
	}
	if cfg.Passwd == "" && cfg.User == "root" {
		cfg.Passwd = os.Getenv(rootPasswordVariable)
	}
	if cfg.Passwd == "" && isTerminal(os.Stdin) {
		typed, err := readline.Password("Password for " + cfg.User + ": ")
		if err != nil {
			return nil, err
		}
		cfg.Passwd = string(typed)
	}
	return cfg, cfg.Apply(mysql.TinyInt1IsBool(false), mysql.Charset("utf8mb4", "utf8mb4_0900_ai_ci"))
}

// tls always encrypts. Like the mysql client, it verifies only when it is told whom to trust.
func (c *client) tls() (*tls.Config, error) {
	if c.authorityFile == "" {
		return &tls.Config{InsecureSkipVerify: true}, nil
	}
	text, err := os.ReadFile(c.authorityFile)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	if !trusted.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s has no certificate in PEM", c.authorityFile)
	}
	return &tls.Config{RootCAs: trusted}, nil
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && readline.IsTerminal(int(file.Fd()))
}
