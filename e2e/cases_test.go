package e2e

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/shoaldb/shoal/e2e/sqlcase"
)

func TestCases(t *testing.T) {
	c := startCluster(t, 3)
	servers := sqlcase.Servers{Password: c.Password}
	for _, n := range c.Nodes {
		servers.Addresses = append(servers.Addresses, n.SQL)
	}

	files, found := os.DirFS("testdata"), 0
	check(t, fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
		if name, isCase := strings.CutSuffix(path, ".case"); isCase {
			found++
			t.Run(name, func(t *testing.T) {
				text, err := fs.ReadFile(files, path)
				check(t, err)
				script, err := sqlcase.Parse(string(text))
				check(t, err)
				check(t, script.Check(servers))
			})
		}
		return err
	}))
	if found == 0 {
		t.Fatal("no cases in testdata")
	}
}
