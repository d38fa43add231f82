package sqlfront_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoaldb/shoal/e2e/sqlcase"
)

// TestCases plays statements whose answers were recorded from MySQL 9.6, with cached plans and without.
func TestCases(t *testing.T) {
	c := startCluster(t, 3)
	admin := c.root(1)
	t.Cleanup(func() {
		_, err := admin.Exec("SET GLOBAL shoal_plan_cache = DEFAULT")
		check(t, err)
	})
	paths, err := filepath.Glob("testdata/*.case")
	if err != nil || len(paths) == 0 {
		t.Fatal("no cases", err)
	}
	for _, cache := range []string{"ON", "OFF"} {
		run(t, admin, "SET GLOBAL shoal_plan_cache = "+cache)
		for _, path := range paths {
			t.Run("cache "+cache+"/"+filepath.Base(path), func(t *testing.T) {
				text, err := os.ReadFile(path)
				check(t, err)
				script, err := sqlcase.Parse(string(text))
				check(t, err)
				check(t, script.Check(sqlcase.Servers{Addresses: c.addresses, Password: rootPassword}))
			})
		}
	}
}
