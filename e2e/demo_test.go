package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shoaldb/shoal/e2e/cluster"
)

// demo is what "make run" starts. The test knows of it only what it prints.
type demo struct {
	*cluster.Process
	addresses    []string
	defaultsFile string
	password     string
}

func startDemo(t *testing.T, dir string) demo {
	t.Helper()
	process, err := cluster.Launch(filepath.Join(t.TempDir(), "demo.log"), nil, *binary,
		"demo", "--dir", dir, "--sql-port", "0", "--peer-port", "0", "--http-port", "0")
	check(t, err)
	t.Cleanup(func() {
		_ = process.Stop(os.Interrupt)
		if showLogs(t, dir); t.Failed() {
			t.Log(process.Log())
		}
	})
	check(t, cluster.Await(t.Context(), func(context.Context) error {
		if !strings.Contains(process.Log(), "Ctrl-C") {
			return errors.New("the demo has not said how to connect")
		}
		return nil
	}, process))

	d := demo{Process: process}
	d.addresses = findAll(t, `node \d +(\S+)`, process.Log(), 3)
	d.defaultsFile = findAll(t, `mysql --defaults-file=(\S+)`, process.Log(), 1)[0]
	defaults, err := os.ReadFile(d.defaultsFile)
	check(t, err)
	d.password = findAll(t, `password=(\S+)`, string(defaults), 1)[0]
	return d
}

func findAll(t *testing.T, pattern, text string, want int) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) != want {
		t.Fatalf("%d matches of %s, want %d, in:\n%s", len(found), pattern, want, text)
	}
	return found
}

func TestDemoServesThroughEveryNodeAndKeepsItsData(t *testing.T) {
	dir := t.TempDir()
	d := startDemo(t, dir)
	run(t, openPool(t, d.addresses[0], d.password, "harbour"),
		"CREATE TABLE visits (id INT AUTO_INCREMENT PRIMARY KEY, note VARCHAR(40) NOT NULL)")

	var notes []string
	wantNotes := func() {
		t.Helper()
		for _, address := range d.addresses {
			wantRows(t, openPool(t, address, d.password, "harbour"), "SELECT note FROM visits ORDER BY id", notes...)
		}
	}
	for i, address := range d.addresses {
		db := openPool(t, address, d.password, "harbour")
		wantRows(t, db, "SELECT COUNT(*) > 0 FROM boats", "1")
		wantRows(t, db, "SELECT COUNT(*), SUM(is_manager) FROM shoal.nodes WHERE state = 'up'", "3 1")
		notes = append(notes, fmt.Sprintf("Grüße, node %d's guest", i+1))
		_, err := db.Exec("INSERT INTO visits (note) VALUES (?)", notes[i])
		check(t, err)
		wantNotes()
	}

	check(t, d.Stop(os.Interrupt))
	d = startDemo(t, dir)
	wantNotes()
}
