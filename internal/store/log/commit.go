package log

import (
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

// A Commit is a group of changes that go to disk together.
type Commit struct {
	done chan struct{}
	err  error

	awaited atomic.Bool
	hurry   queue.Signal // is raised when it becomes awaited; may be nil
}

func newCommit() *Commit { return &Commit{done: make(chan struct{})} }

func finishedCommit(err error) *Commit {
	c := newCommit()
	c.finish(err)
	return c
}

func (c *Commit) finish(err error) {
	if c != nil {
		c.err = err
		close(c.done)
	}
}

// Wait blocks until the changes have been tried and their functions called. It
// fails if any that must succeed has not yet done so; those are tried again.
//
// Waiting is what asks for a sync, where the commit needs one.
func (c *Commit) Wait() error {
	if !c.Done() && !c.awaited.Swap(true) {
		c.hurry.Raise()
	}
	<-c.done
	return c.err
}

// Done reports whether Wait would return at once.
func (c *Commit) Done() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
