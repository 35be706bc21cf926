package mosquitto

import (
	"cmp"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Persistence is where Mosquitto saves its state, and what is needed to carry that over.
type Persistence struct {
	File string

	site  *site
	users map[string]bool // those with a login
}

// An Owner is whom one of Mosquitto's sessions belongs to in Attesa.
type Owner struct {
	Known    bool
	User     string // empty on a broker without users
	Unlisted bool   // User is a certificate's name that the YAML does not have
	Bridge   string // the name of the bridge whose queue it is
}

// carryPersistence returns nil unless there is a file to carry over into the site's data_dir.
func (c *conf) carryPersistence(s *site) *Persistence {
	o := c.global.options
	persistence := o["persistence"]
	if sqlite := c.findPlugin(sqlitePlugin); sqlite != nil {
		const advice = `use "persistence true" in place of this plugin for a while before the switch, ` +
			"since its database cannot be carried over"
		if s.dataDir != "" {
			sqlite.start.fail(advice)
		}
		sqlite.start.note(advice)
		s.stores = true
		return nil
	}
	s.stores = persistence.isTrue()
	switch {
	case s.stores && s.dataDir == "":
		persistence.note("to keep retained messages, sessions and queues, stop Mosquitto and import with --data-dir")
		return nil
	case !s.stores && s.dataDir != "":
		c.whole.note(`without "persistence true" Mosquitto saves nothing, so data_dir starts empty`)
		return nil
	case !s.stores:
		return nil
	}
	file := *persistence
	file.value = filepath.Join(o["persistence_location"].text(), cmp.Or(o["persistence_file"].text(), "mosquitto.db"))
	p := &Persistence{File: file.path(c.home), site: s, users: map[string]bool{}}
	for _, u := range s.users {
		p.users[u.name] = !u.anonymous
	}
	return p
}

// Owner returns that of a saved session. An old file has neither the name nor the port.
func (p *Persistence) Owner(clientID, name string, port uint16) Owner {
	for _, b := range p.site.bridges {
		if b.hasLocalID(clientID) {
			return Owner{Known: true, Bridge: b.name}
		}
	}
	listeners := p.site.listenersOn(port)
	isName := utf8.ValidString(name) && wire.CheckLevel(name) == nil // an old Mosquitto may save stray bytes
	switch {
	case p.site.users == nil:
		return Owner{Known: true}
	case p.users[name]:
		return Owner{Known: true, User: name}
	case isName && slices.ContainsFunc(listeners, func(l *listener) bool { return l.clientCA != "" }):
		return Owner{Known: true, User: name, Unlisted: true}
	}
	var owners []string
	for _, l := range listeners {
		// Where there are passwords, a name that is not listed was a user's that has gone.
		if l.anonymous && (l.passwords == nil || name == "" || strings.Contains(name, "\x00")) {
			owners = appendNew(owners, l.anonymousUser)
		}
	}
	if len(owners) == 0 && name == "" && len(p.site.users) == 1 {
		owners = []string{p.site.users[0].name}
	}
	if len(owners) != 1 {
		return Owner{}
	}
	return Owner{Known: true, User: owners[0]}
}

// listenersOn returns them all if none has that port.
func (s *site) listenersOn(port uint16) []*listener {
	on := slices.DeleteFunc(slices.Clone(s.listeners), func(l *listener) bool {
		_, own, _ := net.SplitHostPort(l.address)
		return own != strconv.Itoa(int(port))
	})
	if len(on) == 0 {
		return s.listeners
	}
	return on
}

// hasLocalID reports whether Mosquitto kept the bridge's queue under this client id.
// By default that has the name of its host, which need not be this one.
func (b *bridge) hasLocalID(id string) bool {
	switch {
	case b.localID != "":
		return id == b.localID
	case b.clientID != "" && !b.defaultID:
		return id == "local."+b.clientID
	}
	return strings.HasPrefix(id, "local.") && strings.HasSuffix(id, "."+b.name)
}
