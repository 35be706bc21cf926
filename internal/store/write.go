package store

import "github.com/attesa-mqtt/attesa/internal/wire"

// A Write is a [Batch] that changes at most one wait.
type Write struct {
	Save                *wire.DurableWait
	Forget              *wire.Key
	Once, AfterRetained bool
	Then                func(error)
}

// Queue applies a write.
func (s *Store) Queue(w Write) *Commit {
	b := Batch{Once: w.Once, AfterRetained: w.AfterRetained, Then: w.Then}
	if w.Save != nil {
		b.SaveWait(w.Save)
	} else if w.Forget != nil {
		b.ForgetWait(*w.Forget)
	}
	return s.Apply(&b)
}
