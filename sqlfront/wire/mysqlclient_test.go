//go:build external

package wire

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestMySQLClient(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rows")
	if err := os.WriteFile(file, make([]byte, 100_000), 0o600); err != nil {
		t.Fatal(err)
	}
	large := strings.Repeat("x", maxPiece+10)
	script := strings.Join([]string{
		"who;", "query_attributes a 1 b 2", "params;", "count 2;", "resetconnection",
		"LOAD DATA LOCAL " + file + ";", "bytes " + strconv.Itoa(len(large)) + ";", "ok " + large + ";", "break 1;",
	}, "\n")

	for _, c := range []struct{ flags, tls string }{
		{"--ssl-mode=REQUIRED", "true"},
		{"--ssl-mode=DISABLED --get-server-public-key", "false"},
		{"--ssl-mode=REQUIRED --compression-algorithms=zlib", "true"},
		{"--ssl-mode=DISABLED --get-server-public-key --compression-algorithms=zstd", "false"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			host, port, _ := net.SplitHostPort(newFixture(t).address)
			for range 2 { // the full login, then the fast one
				client := exec.CommandContext(t.Context(), "mysql", append([]string{
					"--no-defaults", "-h", host, "-P", port, "-usha2", "-N", "--local-infile", "--named-commands", "--commands",
					"--max-allowed-packet=64M", "--database=shop",
				}, strings.Fields(c.flags)...)...)
				client.Env = append(os.Environ(), "MYSQL_PWD="+password)
				client.Stdin = strings.NewReader(script)
				var errors strings.Builder
				client.Stderr = &errors
				got, err := client.Output()
				want := "sha2\nshop\n\ntls " + c.tls + "\nfound rows false\na=text 1\nb=text 2\n0\n1\n" + large + "\n"
				if string(got) != want || !strings.HasPrefix(errors.String(), "ERROR 1062 (23000)") {
					t.Fatalf("%v: %s\n%.300s", err, &errors, got)
				}
			}
		})
	}
}
