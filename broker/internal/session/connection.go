package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// A Link is what carries a connection's bytes. None of its methods waits.
type Link interface {
	// Wake says that [Connection.Take] has bytes.
	Wake()
	// End stops the reading, which leads to [Connection.Closed].
	End()
	// SetPatience says after how much idleness to call [Connection.Silent]. 0 is never.
	SetPatience(time.Duration)
	// Idle returns how long there has been no input to handle.
	Idle() time.Duration
}

// An Authenticator decides who a connection is, by the rules of its listener.
type Authenticator interface {
	// Login returns the user, and may wait. what is the kind of a refusal.
	Login(ctx context.Context, name string, password []byte) (user string, what stats.Refusal, refusal packets.Code)
	// StillAdmits reports whether the login would succeed under today's configuration.
	StillAdmits(user string) bool
	// Lists reports whether name is a user's, and so cannot be a mistyped password.
	Lists(name string) bool
	Remote() netip.AddrPort
}

// A Connection is one client's. Receive and Closed are called by one reader at a
// time; unless a field says otherwise, it is that reader's.
type Connection struct {
	registry *Registry
	link     Link
	auth     Authenticator // nil for a bridge of this process
	output   outbox.Output
	frames   frames
	acks     acks

	loggingIn   *deadline // nil after CONNECT
	key         atomic.Pointer[Key]
	session     *Session
	version     byte // 0 until CONNECT
	keepalive   time.Duration
	patience    time.Duration // as the link was last told
	expiry      time.Duration // how long the session outlasts the connection
	aliases     map[uint16]string
	aliasCharge charge
	hasAliases  bool                    // its CONNACK offered them
	open        atomic.Int32            // QoS 2 publishes of this connection that await their PUBREL
	replay      *bridgeReplay           // nil once that is over
	catchUp     atomic.Pointer[catchUp] // set by anyone
	bridgeLeft  func()                  // nil unless its client is another broker's bridge

	will          *will // set before the session is claimed, and never changed
	storedWill    bool  // the store has a will of the session's last connection
	endedStored   bool  // its clean start has ended a stored session
	willVoid      bool
	foreignBridge bool // its client is a bridge, and not one of ours
	willCharge    charge
	persistent    bool // as its CONNECT asked; never changed

	reason   atomic.Pointer[packets.Code] // why it ends; set by anyone
	kicked   chan struct{}                // closed with that
	released chan struct{}                // closed once the session is free for another connection
}

// A deadline bounds the time until a login.
type deadline struct {
	context.Context
	stop func()
}

// ErrNoConnect ends a connection that has not logged in by its deadline.
var ErrNoConnect = Because(packets.ErrMaxConnectTime, "no CONNECT came within limits.connect_timeout")

var (
	errUserRemoved = Because(packets.ErrNotAuthorized, "its user is no longer listed")
	clientLeft     = Because(packets.CodeDisconnect, "it sent DISCONNECT")
)

// Because gives a reason code words of our own.
func Because(code packets.Code, format string, args ...any) packets.Code {
	return packets.Code{Code: code.Code, Reason: fmt.Sprintf(format, args...)}
}

func (r *Registry) newConnection(link Link, auth Authenticator) *Connection {
	c := &Connection{registry: r, link: link, auth: auth, kicked: make(chan struct{}), released: make(chan struct{})}
	c.output.Init(r.pool, c)
	return c
}

// Accept returns a connection that must log in before ctx ends. The link must
// serve it, and call Closed. Once it has logged in or ended, loggedIn is called.
func (r *Registry) Accept(ctx context.Context, loggedIn func(), link Link, auth Authenticator) *Connection {
	c := r.newConnection(link, auth)
	stop := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.Kick(ErrNoConnect)
		} else {
			c.Kick(packets.ErrServerShuttingDown)
		}
	})
	c.loggingIn = &deadline{ctx, func() { stop(); loggedIn() }}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conns[c] = struct{}{}
	if r.stopping {
		c.Kick(packets.ErrServerShuttingDown)
	}
	return c
}

func (c *Connection) limits() *limits.Limits { return c.registry.pool.Limits() }

// Kick makes the connection end, for a reason that an MQTT 5 client is told. It
// is safe under any lock.
func (c *Connection) Kick(reason packets.Code) {
	if c.reason.CompareAndSwap(nil, &reason) {
		close(c.kicked)
		c.link.End()
	}
}

// Released is closed when the connection has let go of its session, and published its will.
func (c *Connection) Released() <-chan struct{} { return c.released }

// HasWill reports whether the connection has logged in with a will.
func (c *Connection) HasWill() bool { return c.key.Load() != nil && c.will != nil }

// Describe returns attributes for the log.
func (c *Connection) Describe() []any {
	if c.auth == nil {
		return c.key.Load().Describe()
	}
	from := []any{"from", c.auth.Remote().String()}
	if k := c.key.Load(); k != nil {
		return append(k.Describe(), from...)
	}
	return from
}

// CheckLogin ends the connection if today's configuration would not let it in.
func (c *Connection) CheckLogin() {
	if k := c.key.Load(); k != nil && !c.auth.StillAdmits(k.User) {
		c.registry.pool.Log.Info("disconnected a client whose login is no longer valid", c.Describe()...)
		c.Kick(packets.ErrNotAuthorized)
	}
}

// setPatience gives a client its keep-alive and a half, and inside a large
// packet no more than limits.stall_timeout.
func (c *Connection) setPatience() {
	patience := c.keepalive * 3 / 2
	if limits.Bytes(c.frames.size) > largePacket && c.session != nil {
		stall := c.limits().StallTimeout
		patience = min(cmp.Or(patience, stall), stall)
	}
	if patience != c.patience {
		c.patience = patience
		c.link.SetPatience(patience)
	}
}

// Wake is for the connection's output.
func (c *Connection) Wake() { c.link.Wake() }

// Take returns the next bytes to write, which stay valid until the next call.
func (c *Connection) Take() []byte { return c.output.Take() }

// Unwritable says that nothing more will be taken.
func (c *Connection) Unwritable() { c.output.Break() }

// Silent ends a connection that has sent nothing for too long.
func (c *Connection) Silent() {
	if c.reason.Load() == nil {
		c.registry.pool.Log.Info("disconnected a client that was silent past its keep-alive, "+
			"or for limits.stall_timeout inside a large packet", c.Describe()...)
		c.Kick(packets.ErrKeepAliveTimeout)
	}
}

// Stalled ends a connection that takes or acknowledges nothing.
func (c *Connection) Stalled() {
	if c.reason.Load() == nil {
		c.registry.pool.Stats.Drops[stats.SlowReader].Add(1)
		c.registry.pool.Log.Warn("disconnected a client that did not take its messages within limits.stall_timeout",
			c.Describe()...)
		c.Kick(packets.ErrQuotaExceeded)
	}
}

// Closed says that nothing more will be read, and lets go of the session.
func (c *Connection) Closed(err error) {
	r := c.registry
	c.releaseFrame()
	c.endLogin()
	if c.bridgeLeft != nil {
		c.bridgeLeft()
	}
	c.acks.awaitAll()
	reason, w := c.reason.Load(), c.will
	switch {
	case c.session != nil:
		c.noteEnd(reason, err)
		if w != nil && c.willVoid {
			if !w.unstored {
				r.forgetWill(c.session.id)
			}
			w = nil
		} else if w != nil {
			w = new(*w)
			w.byStop = reason != nil && *reason == packets.ErrServerShuttingDown
		}
		r.release(c, w)
		if reason != nil && *reason != clientLeft {
			c.output.Write(func(out []byte) []byte { return c.output.Peer.AppendDisconnect(out, *reason) })
		}
	case c.version == 0 && reason != nil && *reason == ErrNoConnect:
		c.refused(stats.Connection, ErrNoConnect)
	}
	r.setCharge(&c.willCharge, 0)
	r.setCharge(&c.aliasCharge, 0)
	r.mu.Lock()
	delete(r.conns, c)
	r.mu.Unlock()
	close(c.released)
}

func (c *Connection) noteEnd(reason *packets.Code, err error) {
	switch {
	case c.session.User == BridgeUser:
		return
	case reason != nil:
		err = *reason
	case errors.Is(err, io.EOF):
		err = errors.New("it closed the connection without DISCONNECT")
	}
	c.noteDeparture(err)
	c.registry.pool.Log.Info("a client left", append(c.Describe(), "reason", err)...)
}
