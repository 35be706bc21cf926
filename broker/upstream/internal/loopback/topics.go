package loopback

import (
	"crypto/rand"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// MarkLevel ends the topic of a mark. No user has this name, so it is no request topic either.
const MarkLevel = "$mark"

// Topic returns the root of the loop-back tree of this name.
func Topic(prefix wire.Prefix, name string) string { return string(prefix) + "/loop/" + name }

// IsMark reports whether a topic is that of any connection's marks.
func IsMark(topic string) bool { return strings.HasSuffix(topic, "/"+MarkLevel) }

// NameLength is that of every name from [NewName].
const NameLength = 12

// NewName returns a topic level that nobody else will choose.
func NewName() string { return rand.Text()[:NameLength] }
