package access

import (
	"context"
	"sync"
)

// A semaphore admits as many as its capacity, in the order of their arrival.
type semaphore chan struct{}

// acquire fails only if it has to wait.
func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	default:
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

// turns admits one at a time for each key. It keeps a key only while somebody
// has its turn or waits for it.
type turns[K comparable] struct {
	mu     sync.Mutex
	queues map[K]*queue
}

type queue struct {
	turn    semaphore
	members int
}

func (t *turns[K]) take(ctx context.Context, key K) (leave func(), err error) {
	q := t.join(key)
	if err := q.turn.acquire(ctx); err != nil {
		t.quit(key, q)
		return nil, err
	}
	return func() {
		q.turn.release()
		t.quit(key, q)
	}, nil
}

func (t *turns[K]) join(key K) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues = map[K]*queue{}
	}
	q := t.queues[key]
	if q == nil {
		q = &queue{turn: make(semaphore, 1)}
		t.queues[key] = q
	}
	q.members++
	return q
}

func (t *turns[K]) quit(key K, q *queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	q.members--
	if q.members == 0 {
		delete(t.queues, key)
	}
}
