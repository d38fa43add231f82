//go:build external

package e2e

import (
	"testing"

	"github.com/shoaldb/shoal/mgmt/state/pgtest"
)

func TestEachOfTwoNodesFailsWithPostgres(t *testing.T) {
	store := pgtest.Start(t)
	c := startCluster(t, 2, "--manager-store", store.URL)
	store.Crash()
	failEachNode(c)
}
