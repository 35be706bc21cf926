package service

// A Handle lets this module reach the service behind a public type, which embeds
// one under an unexported name. Other programs get no method by it.
type Handle struct{ service *Service }

// Handle returns a handle on s.
func (s *Service) Handle() Handle { return Handle{s} }

func (h Handle) running() *Service { return h.service }

// A Runner is a type that embeds a [Handle].
type Runner interface{ running() *Service }

// Of returns the service that r runs.
func Of(r Runner) *Service { return r.running() }
