// Sqlcase plays .case files against any server that speaks MySQL, or records
// their answers from one. It logs in as root, with the password in MYSQL_PWD,
// and drops the database named sqlcase.
//
//	e2e/peer up mysql /tmp/mysql 4306
//	go run ./e2e/cmd/sqlcase -record -servers 127.0.0.1:4306 e2e/testdata/sql/new.case
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/shoaldb/shoal/e2e/sqlcase"
)

func main() {
	addresses := flag.String("servers", "", "`addresses` that the connections take in turn, with commas between (required)")
	record := flag.Bool("record", false, "rewrite the answers from the server, which should be a real MySQL")
	flag.Parse()
	if *addresses == "" || flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: sqlcase [-record] -servers ADDRESS[,...] FILE...")
		flag.PrintDefaults()
		os.Exit(2)
	}

	servers := sqlcase.Servers{Addresses: strings.Split(*addresses, ","), Password: os.Getenv("MYSQL_PWD")}
	failed := 0
	for _, path := range flag.Args() {
		if err := play(path, servers, *record); err != nil {
			fmt.Printf("FAIL %s: %v\n", path, err)
			failed++
		}
	}
	fmt.Printf("%d passed, %d failed\n", flag.NArg()-failed, failed)
	if failed > 0 {
		os.Exit(1)
	}
}

func play(path string, servers sqlcase.Servers, record bool) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	script, err := sqlcase.Parse(string(text))
	if err != nil {
		return err
	}
	if !record {
		return script.Check(servers)
	}
	if err := script.Record(servers); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(script.String()), 0o644)
}
