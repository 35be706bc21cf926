// Package config turns YAML into checked values.
package config

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Config is a whole, checked configuration, with defaults filled in and every
// file that it names already read. Only [Load] and [Parse] make a valid one. The
// fields of Users and Limits are for this module's own use; the YAML keys are stable.
type Config struct {
	Listeners      []Listener // empty with Upstream
	Upstream       *Upstream
	AllowAnonymous bool
	Users          []access.User
	Waiter         Waiter
	Bridges        []Bridge
	DataDir        string // "" keeps everything in memory
	HTTP           *HTTP  // nil when HTTP is off
	Log            Log
	Limits         limits.Limits

	InMemory            bool          // data_dir is "none", and not merely unset
	DataSync            time.Duration // the longest that what was acknowledged stays unsynced; 0 is always
	SetAsideDamagedData bool          // start on what can be read of a damaged store, instead of not at all
	DropDeniedPublish   bool          // acknowledge a denied MQTT 3.1.1 publish, instead of disconnecting

	Certificates []Certificate // all that the files hold

	// Warnings name what is legal but probably not meant, each with its file, line and key.
	Warnings []string
}

// A Listener is one address of the embedded broker.
type Listener struct {
	Address   string
	TLS       *tls.Config // with ClientCAs, a certificate's common name is the user
	WebSocket *WebSocket

	// AnonymousUser is the listed user of a client that gives no name. If it is
	// empty and there are users, such a client is refused.
	AnonymousUser string
}

// WebSocket makes a listener speak MQTT over WebSocket.
type WebSocket struct {
	Origins []string // as browsers send them: scheme://host[:port], in lower case
}

// Upstream is someone else's broker, used instead of listeners.
type Upstream struct {
	URLs      []string // of the broker's nodes, to be tried in turn
	ClientID  string
	Username  string
	Password  string
	TLS       *tls.Config
	QoS       byte
	Subscribe []class.Filter
	Publish   []class.Filter // on which the waiter may publish for a request
	// MaxQueuedMessages is how many the broker queues for a client, or 0 for no limit.
	MaxQueuedMessages int
	JetStream         *JetStream // may be nil
}

// Waiter holds the waiter's own settings.
type Waiter struct {
	Prefix         wire.Prefix
	DefaultTimeout time.Duration // 0 for none
	ResultTTL      time.Duration
}

// HTTP is the address of the HTTP interface.
type HTTP struct {
	Address string
	TLS     *tls.Config
	Origins []string // as for WebSocket
}

// Log says what is logged, and how.
type Log struct {
	Level slog.Level
	JSON  bool
}
