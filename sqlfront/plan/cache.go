package plan

import (
	"sync"
	"sync/atomic"
)

const (
	// maxKeyBytes is the size from which a statement is not worth a plan of its own.
	maxKeyBytes = 64 << 10
	// cacheBytes bounds the cache, by an estimate of a plan's size from that of its key.
	cacheBytes      = 64 << 20
	planBytes       = 2048
	bytesPerKeyByte = 32
)

// Cache holds one node's plans. It is safe for concurrent use.
type Cache struct {
	hits, misses atomic.Uint64

	// A plan that is found in old moves to young. When young holds half of
	// what is allowed it becomes old, so plans that were not used in between go.
	mu         sync.RWMutex
	young, old map[string]*Plan
	youngBytes int
}

// NewCache returns an empty cache.
func NewCache() *Cache { return &Cache{young: map[string]*Plan{}} }

// Hits counts the statements that found their plan.
func (c *Cache) Hits() uint64 { return c.hits.Load() }

// Misses counts the statements that compiled a plan.
func (c *Cache) Misses() uint64 { return c.misses.Load() }

// find returns a key's plan, which is nil if the engine must run the statement.
func (c *Cache) find(key []byte) (p *Plan, found bool) {
	c.mu.RLock()
	p, young := c.young[string(key)]
	if !young {
		p, found = c.old[string(key)]
	}
	c.mu.RUnlock()
	if found {
		c.add(key, p)
	}
	return p, young || found
}

func (c *Cache) add(key []byte, p *Plan) {
	size := planBytes + bytesPerKeyByte*len(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.youngBytes += size; c.youngBytes > cacheBytes/2 {
		c.young, c.old, c.youngBytes = map[string]*Plan{}, c.young, size
	}
	c.young[string(key)] = p
}
