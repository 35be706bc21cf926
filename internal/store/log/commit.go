package log

// A Commit is a group of changes that go to disk together.
type Commit struct {
	done chan struct{}
	err  error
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
func (c *Commit) Wait() error {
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
