// Package client waits for messages through an Attesa waiter, on its embedded
// broker or on another.
//
// A [Client] is safe for concurrent use, and carries thousands of waits on one
// connection. [Client.Wait] arms a wait and collects its outcome. To cause the
// message yourself, use [Client.Arm], then act, then call [Wait.Next]: whatever
// is published after Arm returns is seen.
//
// No call hangs on a broker or waiter that has gone. When the connection drops
// or the waiter restarts, pending waits end in [ErrInterrupted] and are never
// armed again, since a message may have been missed. Durable waits alone carry
// on: the client reconnects and collects them. Any later call reconnects too.
// Only a client with an [Options.Name] never does.
//
// [Client.Lock] lets one process act at a time, and [Client.OpenQueue] shares
// messages out among workers. Both give a [Hold], which renews itself, and both
// carry on through reconnections. A [Session] is a queue with one reader.
package client
