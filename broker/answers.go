package broker

import (
	"sync"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
)

const (
	// maxUnanswered is the size of all requests that wait for their answers, beyond
	// which a client that adds one is not read from until it has been answered.
	maxUnanswered = 4 << 20
	// answerOverhead is what an answer holds besides parts of its request.
	answerOverhead = 1 << 10
)

// answers are those to publish requests that must follow their stored copies.
// Each session's leave in order, from a goroutine that lasts while there are any.
// That never waits for an answer's own write, so that many can share one sync.
type answers struct {
	mu     sync.Mutex
	unsent map[*session.Session][]*answer
	size   int
}

type answer struct {
	link.Receipt
	size    int
	sent    chan struct{}
	failure error
	written *store.Commit // set if it may have gone into a stored queue
}

// add returns a receipt that is stored once the answer is.
func (q *answers) add(pool *outbox.Pool, from *session.Session, p *session.Publish, receipt link.Receipt) session.Receipt {
	size := answerOverhead + len(p.Payload) + len(p.ResponseTopic) + len(p.Correlation)
	a := &answer{Receipt: receipt, size: size, sent: make(chan struct{})}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.unsent == nil {
		q.unsent = map[*session.Session][]*answer{}
	}
	q.unsent[from] = append(q.unsent[from], a)
	q.size += size
	if len(q.unsent[from]) == 1 {
		go q.sendFrom(pool, from, a)
	}
	return session.Receipt{Stored: a.wait, Pause: q.size > maxUnanswered}
}

func (q *answers) sendFrom(pool *outbox.Pool, from *session.Session, first *answer) {
	for a := first; a != nil; a = q.next(from) {
		a.send(pool)
	}
}

// next drops the answer that was sent, and returns the one after it or nil.
func (q *answers) next(from *session.Session) *answer {
	q.mu.Lock()
	defer q.mu.Unlock()
	line := q.unsent[from]
	q.size -= line[0].size
	if len(line) == 1 {
		delete(q.unsent, from)
		return nil
	}
	line[0], q.unsent[from] = nil, line[1:]
	return line[1]
}

// owedTo reports whether any of a session's answers is unsent.
func (q *answers) owedTo(from *session.Session) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.unsent[from]) > 0
}

// await returns when those that are unsent now have been sent.
func (q *answers) await() {
	var last []*answer
	q.mu.Lock()
	for _, line := range q.unsent {
		last = append(last, line[len(line)-1])
	}
	q.mu.Unlock()
	for _, a := range last {
		<-a.sent
	}
}

func (a *answer) send(pool *outbox.Pool) {
	defer close(a.sent)
	if a.Stored != nil {
		a.failure = a.Stored()
	}
	indirect := pool.Indirect()
	a.Answer(a.failure)
	if a.failure == nil && pool.Indirect() != indirect {
		a.written = pool.Barrier()
	}
}

func (a *answer) wait() error {
	<-a.sent
	if a.written != nil {
		return a.written.Wait()
	}
	return a.failure
}
