package service

// A Handle lets this module reach the service behind a public type, which embeds
// one under an unexported name. Other programs get no method by it.
type Handle struct{ current func() *Service }

// Handle returns a handle on s.
func (s *Service) Handle() Handle { return Handle{func() *Service { return s }} }

// HandleOn returns a handle on whichever service runs at the time.
func HandleOn(current func() *Service) Handle { return Handle{current} }

func (h Handle) running() *Service { return h.current() }

// A Runner is a type that embeds a [Handle].
type Runner interface{ running() *Service }

// Of returns the service that r runs.
func Of(r Runner) *Service { return r.running() }
