package main

import (
	"strings"
	"testing"
)

func TestStatusNamesWhatIsAtRisk(t *testing.T) {
	status := summarise(
		[]nodeStatus{
			{Node: 1, State: "up", IsManager: true, SQLAddress: "s1", PeerAddress: "p1"},
			{Node: 2, State: "down", SQLAddress: "s2", PeerAddress: "p2"},
			{Node: 3, State: "draining", SQLAddress: "s3", PeerAddress: "p3", Zone: "z"},
		},
		[]replica{
			{0, 1, "owner", 9}, {0, 3, "backup", 9},
			{1, 1, "owner", 9}, {1, 3, "candidate", 4},
			{2, 2, "owner", 9},
		})
	var got strings.Builder
	if err := status.print(&got); err != nil {
		t.Fatal(err)
	}
	const want = `NODE  STATE        SQL  PEER  ZONE  OWNER  BACKUP  CANDIDATE
1     up, manager  s1   p1          2      0       0
2     down         s2   p2          1      0       0
3     draining     s3   p3    z     0      1       1

3 partitions, each with at least 0 copies in sync.
Syncing: 1 copy is being filled.
Unavailable: 1 partition (2), waiting for nodes [2].
At risk, with only one copy running: 1 partition (1).
Start nodes [2]. Partitions with no copy running need one of them; the others resume once a new copy is made.
`
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}
