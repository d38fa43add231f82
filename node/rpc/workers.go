package rpc

import "sync"

const maxIdleWorkers = 256

// workers runs each job at once, on a goroutine that has run others if one is
// idle: a new one would have to grow its stack, copying it each time. The most
// recently used goes first, since its stack is still large and in the cache.
type workers struct {
	running sync.WaitGroup

	mu     sync.Mutex
	idle   []chan job
	closed bool
}

func (w *workers) start(j job) {
	w.mu.Lock()
	last := len(w.idle) - 1
	if last < 0 {
		w.mu.Unlock()
		w.spawn(j)
		return
	}
	jobs := w.idle[last]
	w.idle = w.idle[:last]
	w.mu.Unlock()
	jobs <- j
}

// spawn is apart from start so that j moves to the heap only here.
func (w *workers) spawn(j job) { w.running.Go(func() { w.work(j) }) }

func (w *workers) work(j job) {
	jobs := make(chan job, 1)
	for more := true; more; j, more = <-jobs {
		j.run()
		if !w.rest(jobs) {
			return
		}
	}
}

func (w *workers) rest(jobs chan job) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || len(w.idle) == maxIdleWorkers {
		return false
	}
	w.idle = append(w.idle, jobs)
	return true
}

// close waits for the jobs that run. No more may be started.
func (w *workers) close() {
	w.mu.Lock()
	for _, jobs := range w.idle {
		close(jobs)
	}
	w.idle, w.closed = nil, true
	w.mu.Unlock()
	w.running.Wait()
}
