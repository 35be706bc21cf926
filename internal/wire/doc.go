// Package wire is the protocol's format: the reserved topics, and the JSON of
// requests and replies. It checks everything that needs no state, so a parsed
// request is well formed. docs/protocol.md and conditions.md say the same for users.
package wire
