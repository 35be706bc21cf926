package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Prefix is the topic level under which the service's own topics stand.
type Prefix string

// DefaultPrefix is the prefix unless waiter.prefix names another.
const DefaultPrefix Prefix = "attesa"

// An Op is a kind of request, and the topic level that it is sent to.
type Op string

// The requests.
const (
	OpWait    Op = "wait"
	OpCancel  Op = "cancel"
	OpPublish Op = "publish"
	OpRenew   Op = "renew"
	OpRelease Op = "release"
	OpList    Op = "list"
	OpExplain Op = "explain"
	OpTopics  Op = "topics"

	OpClients    Op = "clients"
	OpDisconnect Op = "disconnect"
)

// Ops lists every kind of request.
var Ops = []Op{
	OpWait, OpCancel, OpPublish, OpRenew, OpRelease,
	OpList, OpExplain, OpTopics, OpClients, OpDisconnect,
}

// CheckLevel refuses text that cannot serve as one topic level, as a prefix
// and a user's name must.
func CheckLevel(level string) error {
	if level == "" || level[0] == '$' || strings.ContainsAny(level, "/+#") ||
		!utf8.ValidString(level) || strings.ContainsFunc(level, unicode.IsControl) {
		return errors.New(`it must be one topic level: not empty, ` +
			`with no "/", "+", "#" or control character, and no leading "$"`)
	}
	return nil
}

// Reserves reports whether a topic or topic filter lies under the prefix.
func (p Prefix) Reserves(topic string) bool {
	rest, ok := strings.CutPrefix(topic, string(p))
	return ok && (rest == "" || rest[0] == '/')
}

// IsMessage reports whether a publish on topic is a message.
func (p Prefix) IsMessage(topic string) bool {
	return !p.Reserves(topic) && !strings.HasPrefix(topic, "$")
}

// RequestTopic returns where a request is sent. A user may be named.
func (p Prefix) RequestTopic(op Op, user string) string {
	if user == "" {
		return string(p) + "/" + string(op)
	}
	return string(p) + "/" + string(op) + "/" + user
}

// ParseRequestTopic is the inverse of RequestTopic.
func (p Prefix) ParseRequestTopic(topic string) (op Op, user string, ok bool) {
	if !p.Reserves(topic) || len(topic) == len(p) {
		return "", "", false
	}
	name, user, named := strings.Cut(topic[len(p)+1:], "/")
	for _, op := range Ops {
		if name == string(op) && (!named || CheckLevel(user) == nil) {
			return op, user, true
		}
	}
	return "", "", false
}

// ErrorsTopic is where a request with no usable reply topic is rejected.
func (p Prefix) ErrorsTopic() string { return string(p) + "/errors" }

// StatusTopic is where the waiter's [Presence] is retained.
func (p Prefix) StatusTopic() string { return string(p) + "/status" }

// ReplyTopic joins levels into a reply topic. With users, the first level is
// the user's name; an empty first level stands for no user, and is left out.
func (p Prefix) ReplyTopic(user string, levels ...string) string {
	if user != "" {
		levels = append([]string{user}, levels...)
	}
	return string(p) + "/reply/" + strings.Join(levels, "/")
}

// ReplyTopicForID derives a reply topic from a wait's id, so that whoever knows
// the user and the id can find the wait again. Stored waits depend on it.
func (p Prefix) ReplyTopicForID(user, id string) string {
	sum := sha256.Sum256([]byte(id))
	return p.ReplyTopic(user, "id", hex.EncodeToString(sum[:16]))
}

// ReplyOwner returns the first level below the reply tree, and whether topic
// lies below that tree at all.
func (p Prefix) ReplyOwner(topic string) (owner string, ok bool) {
	if !p.Reserves(topic) {
		return "", false
	}
	below, ok := strings.CutPrefix(topic[len(p):], "/reply/")
	owner, _, _ = strings.Cut(below, "/")
	return owner, ok && below != ""
}

// Presence is the payload of the status topic.
type Presence struct {
	Status   string `json:"status"`             // Online or Offline
	Instance string `json:"instance"`           // changes whenever pending waits may have been lost
	Mode     string `json:"mode,omitempty"`     // Embedded or Upstream
	Revision int    `json:"revision,omitempty"` // see [Revision]; absent before 2
	// Standby says that it serves in place of another waiter, and refuses what needs that one's store.
	Standby bool `json:"standby,omitempty"`
	// Store names the store that has the prefix's durable waits, on another broker.
	Store string `json:"store,omitempty"`
}

// Revision numbers what requests may say. 2 added explain, select and conditions over time,
// and 3 publish in a wait, locks and queues.
const Revision = 3

// The words of a [Presence].
const (
	Online   = "online"
	Offline  = "offline"
	Embedded = "embedded"
	Upstream = "upstream"
)
