package store

// Together calls work, and stores all batches that are applied meanwhile whole or not at
// all through a crash. It must not wait for a commit, and the caller must hold no lock.
func (s *Store) Together(work func()) { s.log.Together(work) }
