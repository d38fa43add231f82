package shell

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func splitAll(t rapid.TB, script string) []statement {
	var s splitter
	var all []statement
	for line := range strings.Lines(script) {
		done, err := s.feed(line)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, done...)
	}
	return s.end(all, false)
}

func TestSplit(t *testing.T) {
	for script, want := range map[string]string{
		"a; b;;\nc":                             "1:a|1:b|2:c",
		"a ';' \";\" `;`; b":                    "1:a ';' \";\" `;`|1:b",
		`a 'it''s;' '\';'; b`:                   `1:a 'it''s;' '\';'|1:b`,
		"a `\\`; b":                             "1:a `\\`|1:b",
		"a 'x\n;\ny'; b":                        "1:a 'x\n;\ny'|3:b",
		"-- it's;\n# so;\n/* ;\n' */ a; -- ":    "4:a",
		"a -- ;\nb; c--1; d /*+ h; */ e":        "1:a -- ;\nb|2:c--1|2:d /*+ h; */ e",
		"/*!40101 SET x=1 */;":                  "1:/*!40101 SET x=1 */",
		"a\\G b\\g c\\c d":                      "1:a (vertical)|1:b|1:d",
		"DELIMITER //\na; b//\ndelimiter ;\nc;": "2:a; b|4:c",
		"a\ndelimiter b;":                       "1:a\ndelimiter b",
		"a 'open":                               "1:a 'open",
		"a;\r\nb\r\n;":                          "1:a|2:b",
	} {
		var got []string
		for _, st := range splitAll(t, script) {
			if st.vertical {
				st.text += " (vertical)"
			}
			got = append(got, fmt.Sprint(st.line, ":", st.text))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q splits into %q, want %q", script, got, want)
		}
	}
}

func TestLiteralsPassUntouched(t *testing.T) {
	piece := rapid.SampledFrom([]string{";", "'", `"`, "`", `\`, "G", "\n", "-- ", "#", "/*", "*/", "é", "\xff", "\ndelimiter x\n"})
	quote := strings.NewReplacer(`\`, `\\`, "'", "''")
	rapid.Check(t, func(t *rapid.T) {
		var want, got []string
		for _, pieces := range rapid.SliceOf(rapid.SliceOf(piece)).Draw(t, "literals") {
			want = append(want, "SELECT '"+quote.Replace(strings.Join(pieces, ""))+"'")
		}
		for _, st := range splitAll(t, strings.Join(want, ";")) {
			got = append(got, st.text)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
