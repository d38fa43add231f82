package e2e

import (
	"database/sql"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const ballastRowBytes = 250

func ballastRows() int { return *ballast * 1e6 / ballastRowBytes }

// loadBallast fills a table with -ballast megabytes of random text, through four connections, and returns how long that took.
func loadBallast(t *testing.T, db *sql.DB) time.Duration {
	t.Helper()
	const loaders, batch = 4, 1000
	run(t, db, "CREATE TABLE ballast (id INT PRIMARY KEY, n INT NOT NULL, filler VARCHAR(250) NOT NULL)")
	began := time.Now()
	var group errgroup.Group
	for loader := range loaders {
		group.Go(func() error {
			random, noise := rand.NewChaCha8([32]byte{byte(loader)}), make([]byte, (ballastRowBytes-8)*3/4)
			for first := loader * batch; first < ballastRows(); first += loaders * batch {
				rows := make([]string, batch)
				for i := range rows {
					_, _ = random.Read(noise)
					rows[i] = fmt.Sprintf("(%d, %d, '%s')", first+i, i, base64.RawStdEncoding.EncodeToString(noise))
				}
				if _, err := db.ExecContext(t.Context(), "INSERT INTO ballast VALUES "+strings.Join(rows, ",")); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, group.Wait())
	return time.Since(began)
}
