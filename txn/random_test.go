package txn_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn"
	"github.com/shoaldb/shoal/txn/txntest"
)

var seeds = flag.Uint64("seeds", 2, "how many seeds the random tests try")

func eachSeed(t *testing.T, test func(t *testing.T, random *rand.Rand)) {
	t.Helper()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

// One transaction after another writes, rolls back and scans at random; a map says what each read must see.
func TestTransactionsMatchAMap(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		two := func(p layout.Partition) []layout.Node {
			return []layout.Node{layout.Node(p%3) + 1, layout.Node((p+1)%3) + 1}
		}
		play(t, txntest.Options{Nodes: 3, Place: two}, func(w *world) {
			name := func() string { return fmt.Sprintf("k%03d", random.IntN(400)) }
			committed := map[string]string{}
			for range 60 {
				c, rows := w.begin(layout.Node(1+random.IntN(3))), maps.Clone(committed)
				for range random.IntN(12) {
					sp, before := c.Statement(), maps.Clone(rows)
					duplicate := false
					for range random.IntN(20) {
						k, value := name(), strconv.Itoa(random.IntN(100))
						switch kind := random.IntN(12); {
						case kind == 0:
							duplicate = duplicate || rows[k] != ""
							c.Insert(key(k), []byte(value))
							rows[k] = value
						case kind < 4:
							c.Delete(key(k))
							delete(rows, k)
						default:
							c.Put(key(k), []byte(value))
							rows[k] = value
						}
					}
					err := c.Flush(c.ctx)
					if equal(w.t, errors.As(err, new(*txn.DuplicateError)), duplicate); duplicate || random.IntN(5) == 0 {
						c.RollbackTo(sp)
						rows = before
					}

					k, from, to := name(), name(), name()
					equal(w.t, c.get(k), rows[k])
					opts := txn.ScanOptions{Reverse: random.IntN(2) == 0, Expect: random.IntN(3) * 5, Locking: txn.Locking{Mode: txn.LockMode(random.IntN(3))}}
					equal(w.t, c.scan(span(from, to), opts), scanOf(rows, from, to, opts))
				}
				if random.IntN(4) > 0 {
					c.commit()
					committed = rows
				}
				c.Rollback()
				time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
			}
		})
	})
}

func scanOf(rows map[string]string, from, to string, opts txn.ScanOptions) string {
	var pairs []string
	for _, k := range slices.Sorted(maps.Keys(rows)) {
		if from <= k && k < to {
			pairs = append(pairs, k+"="+rows[k])
		}
	}
	if opts.Reverse {
		slices.Reverse(pairs)
	}
	if opts.Expect > 0 {
		pairs = pairs[:min(opts.Expect, len(pairs))]
	}
	return strings.Join(pairs, " ")
}

const accounts = 12

// bank runs transfers through the nodes, each of which leaves a receipt, and checks every snapshot.
type bank struct {
	*world
	mu sync.Mutex
	// fates says of a receipt whether its commit was acknowledged, or is known to have failed.
	fates   map[string]bool
	failed  []error
	clients map[layout.Node]*clients
}

type clients struct {
	stop context.CancelFunc
	sync.WaitGroup
}

func account(i int) string { return fmt.Sprintf("account%02d", i) }

func (b *bank) open(n layout.Node, random *rand.Rand) {
	ctx, stop := context.WithCancel(b.t.Context())
	b.clients[n] = &clients{stop: stop}
	for _, work := range []func(*client, *rand.Rand) error{b.transfer, b.transfer, b.audit} {
		c, own := b.begin(n), rand.New(rand.NewPCG(random.Uint64(), 0))
		c.ctx = ctx
		b.clients[n].Go(func() {
			for ctx.Err() == nil {
				c.Begin(txn.Options{})
				err := work(c, own)
				if c.Rollback(); err != nil && !errors.Is(err, txn.ErrDeadlock) && ctx.Err() == nil {
					b.mu.Lock()
					b.failed = append(b.failed, err)
					b.mu.Unlock()
				}
				time.Sleep(time.Duration(own.IntN(40_000)) * time.Microsecond)
			}
		})
	}
}

func (b *bank) close(nodes ...layout.Node) {
	for _, n := range nodes {
		b.clients[n].stop()
	}
	for _, n := range nodes {
		b.clients[n].Wait()
	}
}

func (b *bank) transfer(c *client, random *rand.Rand) error {
	for i, n := range random.Perm(accounts)[:2] {
		value, err := c.tryLock(account(n), forUpdate)
		if err != nil {
			return err
		}
		balance, _ := strconv.Atoi(value)
		c.Put(key(account(n)), []byte(strconv.Itoa(balance+2*i-1)))
	}
	receipt := fmt.Sprint("receipt", random.Uint64())
	c.Insert(key(receipt), make([]byte, 300))
	err := c.tryCommit()
	if !errors.Is(err, txn.ErrOutcomeUnknown) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.fates[receipt] = err == nil
	}
	return err
}

// audit checks that the balances add up, twice in one snapshot, and that some receipt is there exactly if it should be.
func (b *bank) audit(c *client, random *rand.Rand) error {
	receipt, want := "receipt0", false
	b.mu.Lock()
	for receipt, want = range b.fates {
		break
	}
	b.mu.Unlock()
	if _, found, err := c.GetLatest(c.ctx, key(receipt), nil); err == nil && found != want {
		b.t.Errorf("%s found: %v, want %v", receipt, found, want)
	}
	first, err := c.tryScan(span("a", "b"), txn.ScanOptions{})
	if err != nil {
		return err
	}
	sum := 0
	for row := range strings.FieldsSeq(first) {
		balance, _ := strconv.Atoi(row[len("account00="):])
		sum += balance
	}
	time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
	second, err := c.tryScan(span("a", "b"), txn.ScanOptions{})
	if sum != 0 || err == nil && second != first {
		b.t.Errorf("a snapshot adds up to %d; it read %s, and then %s", sum, first, second)
	}
	return err
}

// runBank plays faults, one at a time, and returns the errors other than deadlocks that clients met.
func runBank(t *testing.T, random *rand.Rand, faults ...func(*bank, layout.Node, *rand.Rand)) (failed []error) {
	t.Helper()
	play(t, txntest.Options{Nodes: 3, MemoryBytes: 1 << 20, RelayBytes: random.IntN(2)}, func(w *world) {
		b := &bank{world: w, fates: map[string]bool{}, clients: map[layout.Node]*clients{}}
		// Messages take time, so that faults find work under way.
		var mu sync.Mutex
		delays := rand.New(rand.NewPCG(random.Uint64(), 0))
		w.Network.Intercept(func(layout.Node, layout.Node, string, []byte) bool {
			mu.Lock()
			delay := time.Duration(delays.IntN(2000)) * time.Microsecond
			mu.Unlock()
			time.Sleep(delay)
			return true
		})
		for n := range layout.Node(3) {
			b.open(n+1, random)
		}
		defer b.close(1, 2, 3)
		for range 12 {
			nap(random, time.Second)
			faults[random.IntN(len(faults))](b, layout.Node(1+random.IntN(3)), random)
		}
		b.close(1, 2, 3)
		w.settled()
		time.Sleep(time.Second)

		final := w.begin(1).all()
		w.expect(final, 2, 3)
		w.copiesAgree()
		committed := 0
		for receipt, want := range b.fates {
			if equal(w.t, strings.Contains(final, receipt+"="), want); want {
				committed++
			}
		}
		if failed = b.failed; committed < 100 {
			w.t.Fatalf("only %d transfers committed", committed)
		}
	})
	return failed
}

func nap(random *rand.Rand, most time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(most))))
}

func moveOwners(b *bank, _ layout.Node, random *rand.Rand) {
	for p := range layout.Partition(partitions) {
		nodes := b.Tables().Current[p].Nodes()
		random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		b.Assign(p, nodes...)
	}
	b.AwaitRoles()
}

func dropCopiesAndRefill(b *bank, n layout.Node, random *rand.Rand) {
	for p := range layout.Partition(partitions) {
		rest := slices.DeleteFunc(b.Tables().Current[p].Nodes(), func(m layout.Node) bool { return m == n })
		b.Aim(p, rest...)
		b.Assign(p, rest...)
	}
	nap(random, 2*time.Second)
	for p := range layout.Partition(partitions) {
		b.Aim(p, 1, 2, 3)
	}
	b.Promote(n)
}

func restartUnnoticed(b *bank, n layout.Node, random *rand.Rand) {
	b.CrashUnder(func() { b.close(n) }, n)
	nap(random, 100*time.Millisecond)
	b.Start(n)
	b.open(n, random)
	b.AwaitRoles()
}

func crashAndReturn(b *bank, n layout.Node, random *rand.Rand) {
	if random.IntN(2) == 0 {
		b.Assign(layout.Partition(random.IntN(partitions)), n, n%3+1, (n+1)%3+1)
		nap(random, 10*time.Millisecond)
	}
	b.CrashUnder(func() { b.close(n) }, n)
	nap(random, 300*time.Millisecond)
	b.Expire(n)
	nap(random, 3*time.Second)
	b.Start(n)
	b.open(n, random)
	b.Promote(n)
}

func loseLease(b *bank, n layout.Node, random *rand.Rand) {
	b.Mute(n, true)
	nap(random, 100*time.Millisecond)
	b.Expire(n)
	nap(random, time.Second)
	b.Mute(n, false)
	b.Await("the node is back", func() bool { return b.Tables().Up(n) })
	b.Promote(n)
}

func cutOneWay(b *bank, n layout.Node, random *rand.Rand) {
	b.Network.Cut(n, n%3+1)
	nap(random, time.Second)
	b.Network.Heal(n, n%3+1)
}

func losePower(b *bank, _ layout.Node, random *rand.Rand) {
	b.CrashUnder(func() { b.close(1, 2, 3) }, 1, 2, 3)
	for _, i := range random.Perm(3) {
		b.Start(layout.Node(i + 1))
		b.open(layout.Node(i+1), random)
		nap(random, 100*time.Millisecond)
	}
	b.AwaitRoles()
}

func TestPlannedMovesGiveClientsNoError(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		is(t, errors.Join(runBank(t, random, moveOwners, dropCopiesAndRefill)...), nil)
	})
}

func TestFaultsLoseNoCommitAndTearNoSnapshot(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		runBank(t, random, moveOwners, dropCopiesAndRefill, restartUnnoticed, crashAndReturn, loseLease, cutOneWay, losePower)
	})
}
