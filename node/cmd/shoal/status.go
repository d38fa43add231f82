package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/shoaldb/shoal/partition/layout"
)

func statusCommand() *cobra.Command {
	var (
		c      client
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show nodes, roles, syncs in progress and what is at risk",
		Example: `  shoal status --defaults-file .data/node1/client.cnf
  SHOAL_ROOT_PASSWORD=secret shoal status --sql 127.0.0.1:3307 --json`,
		Args: cobra.NoArgs,
		RunE: c.connected(func(cmd *cobra.Command, pool *sql.DB, _ []string) error {
			status, err := readStatus(cmd.Context(), pool)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, status)
			}
			return status.print(cmd.OutOrStdout())
		}),
	}
	c.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type clusterStatus struct {
	Nodes      []nodeStatus `json:"nodes"`
	Partitions int          `json:"partitions"`
	// FewestCopies counts the in-sync copies, on nodes that run, of the partition that has fewest.
	FewestCopies int `json:"fewest_copies"`
	// Syncs are the copies that are being filled.
	Syncs []replica `json:"syncs"`
	// Unavailable partitions wait for the nodes in WaitingFor, or for a manager. Those AtRisk are served by their only copy.
	WaitingFor  []layout.Node      `json:"waiting_for"`
	Unavailable []layout.Partition `json:"unavailable"`
	AtRisk      []layout.Partition `json:"at_risk"`
}

type nodeStatus struct {
	Node        layout.Node `json:"node"`
	State       string      `json:"state"`
	IsManager   bool        `json:"is_manager"`
	SQLAddress  string      `json:"sql_address"`
	PeerAddress string      `json:"peer_address"`
	HTTPAddress string      `json:"http_address"`
	Zone        string      `json:"zone"`
	Capacity    uint32      `json:"capacity"`
	HasSeat     bool        `json:"has_seat"`
	IsLeaving   bool        `json:"is_leaving"`
	FreeDisk    uint64      `json:"free_disk"`
	Owner       int         `json:"owner"`
	Backup      int         `json:"backup"`
	Candidate   int         `json:"candidate"`
}

type replica struct {
	Partition layout.Partition `json:"partition_id"`
	Node      layout.Node      `json:"node"`
	Role      string           `json:"role"`
	Sequence  layout.Sequence  `json:"sequence"`
}

func readStatus(ctx context.Context, pool *sql.DB) (*clusterStatus, error) {
	nodes, err := queryAll(ctx, pool,
		`SELECT node, state, is_manager, sql_address, peer_address, http_address, zone, capacity, has_seat, is_leaving, COALESCE(free_disk, 0)
			FROM shoal.nodes ORDER BY node`,
		func(n *nodeStatus) []any {
			return []any{&n.Node, &n.State, &n.IsManager, &n.SQLAddress, &n.PeerAddress, &n.HTTPAddress, &n.Zone, &n.Capacity, &n.HasSeat, &n.IsLeaving, &n.FreeDisk}
		})
	if err != nil {
		return nil, err
	}
	replicas, err := queryAll(ctx, pool,
		"SELECT partition_id, node, role, COALESCE(sequence, 0) FROM shoal.replicas ORDER BY partition_id, node",
		func(r *replica) []any { return []any{&r.Partition, &r.Node, &r.Role, &r.Sequence} })
	if err != nil {
		return nil, err
	}
	return summarise(nodes, replicas), nil
}

func summarise(nodes []nodeStatus, replicas []replica) *clusterStatus {
	s := &clusterStatus{
		Nodes: nodes, FewestCopies: len(nodes),
		Syncs: []replica{}, WaitingFor: []layout.Node{}, Unavailable: []layout.Partition{}, AtRisk: []layout.Partition{},
	}
	byID := map[layout.Node]*nodeStatus{}
	for i := range nodes {
		byID[nodes[i].Node] = &nodes[i]
	}
	// The manager takes a dead copy out of its set at once, unless the partition cannot do without.
	var waiting layout.Set
	copies := map[layout.Partition]int{}
	for _, r := range replicas {
		s.Partitions = max(s.Partitions, int(r.Partition)+1)
		n := byID[r.Node]
		if n == nil { // It joined between the two queries.
			continue
		}
		running := n.State != "down"
		switch r.Role {
		case "candidate":
			n.Candidate++
			if running {
				s.Syncs = append(s.Syncs, r)
			}
			continue
		case "backup":
			n.Backup++
		case "owner":
			n.Owner++
		}
		if running {
			copies[r.Partition]++
		} else if waiting.Add(r.Partition); !slices.Contains(s.WaitingFor, r.Node) {
			s.WaitingFor = append(s.WaitingFor, r.Node)
		}
	}
	slices.Sort(s.WaitingFor)
	managed := s.managed()
	for p := range layout.FullSet(s.Partitions).All() {
		s.FewestCopies = min(s.FewestCopies, copies[p])
		if waiting.Has(p) || !managed {
			s.Unavailable = append(s.Unavailable, p)
		} else if copies[p] == 1 {
			s.AtRisk = append(s.AtRisk, p)
		}
	}
	return s
}

func (s *clusterStatus) managed() bool {
	return slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.IsManager })
}

// advice says what to do about the nodes that are down.
func (s *clusterStatus) advice() string {
	var down []layout.Node
	var seats, seatsDown int
	for _, n := range s.Nodes {
		if n.HasSeat {
			seats++
		}
		if n.State == "down" {
			if down = append(down, n.Node); n.HasSeat {
				seatsDown++
			}
		}
	}
	switch {
	case !s.managed() && seats > 0 && 2*seatsDown >= seats:
		return fmt.Sprintf("The manager needs most of its %s. Start nodes %v; if they are lost for good, see \"shoal recover --help\".",
			english.Plural(seats, "seat", ""), down)
	case !s.managed():
		return "No manager answers. If that lasts, see this node's log, and check the network and any --manager-store."
	case len(s.WaitingFor) > 0:
		return fmt.Sprintf("Start nodes %v. Partitions with no copy running need one of them; the others resume once a new copy is made.", s.WaitingFor)
	case len(down) > 0:
		return fmt.Sprintf("Nodes %v are down. Start them, or drop each with \"shoal remove NODE\".", down)
	default:
		return ""
	}
}

func (s *clusterStatus) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "NODE\tSTATE\tSQL\tPEER\tZONE\tOWNER\tBACKUP\tCANDIDATE")
	for _, n := range s.Nodes {
		state := n.State
		if n.IsManager {
			state += ", manager"
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\t%d\t%d\t%d\n", n.Node, state, n.SQLAddress, n.PeerAddress, n.Zone, n.Owner, n.Backup, n.Candidate)
	}
	fmt.Fprintf(w, "\n%s, each with at least %s in sync.\n",
		english.Plural(s.Partitions, "partition", ""), english.Plural(s.FewestCopies, "copy", "copies"))
	if len(s.Syncs) > 0 {
		fmt.Fprintf(w, "Syncing: %s being filled.\n", english.Plural(len(s.Syncs), "copy is", "copies are"))
	}
	if len(s.Unavailable) > 0 {
		fmt.Fprintf(w, "Unavailable: %s", listPartitions(s.Unavailable))
		if len(s.WaitingFor) > 0 {
			fmt.Fprint(w, ", waiting for nodes ", s.WaitingFor)
		}
		fmt.Fprintln(w, ".")
	}
	if len(s.AtRisk) > 0 {
		fmt.Fprintf(w, "At risk, with only one copy running: %s.\n", listPartitions(s.AtRisk))
	}
	if len(s.Unavailable)+len(s.AtRisk) == 0 {
		fmt.Fprintln(w, "Losing any one node would lose no data.")
	}
	if advice := s.advice(); advice != "" {
		fmt.Fprintln(w, advice)
	}
	return w.Flush()
}

func listPartitions(partitions []layout.Partition) string {
	const shown = 8
	list := strings.Trim(fmt.Sprint(partitions[:min(shown, len(partitions))]), "[]")
	if len(partitions) > shown {
		list += " ..."
	}
	return fmt.Sprintf("%s (%s)", english.Plural(len(partitions), "partition", ""), list)
}
