package plan

import (
	dbsql "database/sql"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var mysqlAddress = flag.String("mysql", "",
	"address of a scratch MySQL whose root has no password: record the scripts' answers from it, and compare random statements with it")

func connectToMySQL(t *testing.T) *dbsql.Conn {
	t.Helper()
	conn := connect(t, *mysqlAddress)
	for _, statement := range []string{
		"DROP DATABASE IF EXISTS shoal_plan_test", "CREATE DATABASE shoal_plan_test COLLATE utf8mb4_0900_ai_ci",
		"USE shoal_plan_test", "SET NAMES utf8mb4 COLLATE utf8mb4_0900_ai_ci", "SET time_zone = '+00:00'",
	} {
		_, err := conn.ExecContext(t.Context(), statement)
		check(t, err)
	}
	return conn
}

// A script has a statement on each line, and below it, indented, what MySQL 9.6 answered.
func TestScriptsAnswerAsMySQL(t *testing.T) {
	const indent = "\n    "
	paths, err := filepath.Glob("testdata/*.sql")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			content, err := os.ReadFile(path)
			check(t, err)
			steps := strings.Split(strings.ReplaceAll(strings.TrimSpace(string(content)), indent, "\x00"), "\n")
			if *mysqlAddress != "" {
				conn := connectToMySQL(t)
				for i, step := range steps {
					statement, _, _ := strings.Cut(step, "\x00")
					steps[i] = strings.Join(append([]string{statement}, answer(conn, statement)...), "\x00")
				}
				check(t, os.WriteFile(path, []byte(strings.ReplaceAll(strings.Join(steps, "\n"), "\x00", indent)+"\n"), 0o600))
			}
			conn := connect(t, newFront(t).address)
			for _, step := range steps {
				lines := strings.Split(step, "\x00")
				if got := answer(conn, lines[0]); !slices.Equal(got, lines[1:]) {
					t.Errorf("%s\ngot:  %s\nwant: %s", lines[0], strings.Join(got, "\n      "), strings.Join(lines[1:], "\n      "))
				}
			}
		})
	}
}

// answer is a statement's outcome, and if it writes, its warnings.
func answer(conn *dbsql.Conn, statement string) []string {
	verb, _, _ := strings.Cut(statement, " ")
	if verb == "" || verb == "--" {
		return nil
	}
	lines := outcome(conn, statement)
	switch {
	case verb == "SELECT" || !strings.HasPrefix(lines[0], "affected"):
		return lines
	case slices.Contains([]string{"INSERT", "REPLACE", "UPDATE", "DELETE"}, verb):
		_, warnings, _ := rowsOf(conn, "SHOW WARNINGS")
		return append(lines, warnings...)
	default:
		return nil
	}
}
