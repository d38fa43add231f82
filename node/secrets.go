package node

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"

	"gopkg.in/ini.v1"
)

// clusterKey returns the key that is given, or else the one that is saved. Only a founder makes one up.
func (d *directory) clusterKey(cfg *Config) (string, error) {
	if key := strings.TrimSpace(cfg.ClusterKey); key != "" {
		return key, nil
	}
	path := d.path(ClusterKeyFile)
	if exists(path) {
		saved, err := os.ReadFile(path)
		key := strings.TrimSpace(string(saved))
		if err == nil && key == "" {
			err = fmt.Errorf("%s is empty", path)
		}
		return key, err
	}
	if d.used() || len(cfg.Join) > 0 {
		return "", fmt.Errorf("set SHOAL_CLUSTER_KEY to the cluster's key; if the first node made it up, it is in %s in that node's data directory", ClusterKeyFile)
	}
	key := rand.Text()
	cfg.Logger.Info("made up a cluster key, which other nodes need as SHOAL_CLUSTER_KEY", "file", path)
	return key, d.write(ClusterKeyFile, []byte(key))
}

// rootPassword returns the password with which a founder creates root. It is never empty.
func (d *directory) rootPassword(cfg *Config, sqlAddress string) (string, error) {
	if cfg.RootPassword != "" {
		return cfg.RootPassword, nil
	}
	path := d.path(ClientFile)
	if exists(path) {
		login, err := ReadClientFile(path)
		if err == nil && login.Password == "" {
			err = fmt.Errorf("%s has no password for root", path)
		}
		return login.Password, err
	}
	host, port, err := net.SplitHostPort(sqlAddress)
	if err != nil {
		return "", err
	}
	password := rand.Text()
	cfg.Logger.Info("made up root's password, for use with --defaults-file", "file", path)
	return password, d.write(ClientFile,
		fmt.Appendf(nil, "[client]\nuser=root\npassword=%s\nhost=%s\nport=%s\n", password, host, port))
}

// Login is the [client] group of a MySQL option file. What the file leaves out is empty.
type Login struct{ User, Password, Address string }

// ReadClientFile reads a MySQL option file, such as ClientFile.
func ReadClientFile(path string) (Login, error) {
	file, err := ini.LoadSources(ini.LoadOptions{
		AllowBooleanKeys:          true,
		IgnoreContinuation:        true,
		KeyValueDelimiters:        "=",
		SpaceBeforeInlineComment:  true,
		UnescapeValueDoubleQuotes: true,
	}, path)
	if err != nil {
		return Login{}, err
	}
	client := file.Section("client").KeysHash()
	login := Login{User: client["user"], Password: client["password"]}
	if client["host"] != "" || client["port"] != "" {
		login.Address = net.JoinHostPort(cmp.Or(client["host"], "127.0.0.1"), cmp.Or(client["port"], "3306"))
	}
	return login, nil
}
