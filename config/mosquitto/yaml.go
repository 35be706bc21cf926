package mosquitto

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A site is all that is carried over.
type site struct {
	listeners []*listener
	users     []*user // none for a broker that is open to all
	bridges   []*bridge
	limits    []string
	stores    bool   // Mosquitto does
	dataDir   string // where its state goes, if that is carried over
}

// A page is YAML being written, for people to read and go on editing. All text
// from the source is in quotes.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// text writes an entry unless its value is empty.
func (p *page) text(start, value string) {
	if value != "" {
		p.line("%s: %q", start, value)
	}
}

func (p *page) list(start string, entries []string) {
	if entries != nil {
		p.line("%s: [%s]", start, strings.Join(entries, ", "))
	}
}

func (p *page) filters(start string, list []string) {
	var entries []string
	for _, topics := range list {
		entries = append(entries, spellFilter(topics))
	}
	p.list(start, entries)
}

func spellFilter(topics string) string {
	switch {
	case topics == "#":
		return `"*"`
	case strings.Contains(topics, "/"):
		return strconv.Quote(topics)
	}
	return fmt.Sprintf("{topic: %q}", topics) // without a slash it would be read as a tree
}

func (p *page) mappings(start string, list []mapping) {
	var entries []string
	for _, m := range list {
		entry, prefixes := spellFilter(m.topics), ""
		if m.localPrefix != "" {
			prefixes += fmt.Sprintf(", local_prefix: %q", m.localPrefix)
		}
		if m.remotePrefix != "" {
			prefixes += fmt.Sprintf(", remote_prefix: %q", m.remotePrefix)
		}
		if section, ok := strings.CutSuffix(entry, "}"); ok {
			entry = section + prefixes + "}"
		} else if prefixes != "" {
			entry = "{filter: " + entry + prefixes + "}"
		}
		entries = append(entries, entry)
	}
	p.list(start, entries)
}

func (p *page) grants(indent string, g grants) {
	p.filters(indent+"publish", g.publish)
	p.filters(indent+"receive", g.receive)
	p.filters(indent+"deny", g.deny)
}

func (s *site) yaml() string {
	p := &page{}
	p.line("# Imported from Mosquitto. Check it with: attesa validate FILE")
	p.line("\nlisteners:")
	for _, l := range s.listeners {
		p.listener(l)
	}
	if s.users != nil {
		p.users(s.users)
	} else if slices.ContainsFunc(s.listeners, (*listener).isExposed) {
		p.line("\nallow_anonymous: true")
	}
	p.line("\n# As Mosquitto does: a device stays connected when one of its topics is denied.")
	p.line("on_denied_publish: drop") // without users too, since $SYS is closed to all
	if s.bridges != nil {
		p.line("\nbridges:")
	}
	for _, b := range s.bridges {
		p.bridge(b)
	}
	if s.dataDir != "" {
		p.text("\ndata_dir", s.dataDir)
	} else if s.stores {
		p.line("\n# Beside this file. The systemd unit and the container set /var/lib/attesa instead.")
		p.line("data_dir: attesa-data")
	}
	if s.limits != nil {
		p.line("\nlimits:\n  %s", strings.Join(s.limits, "\n  "))
	}
	return p.String()
}

func (p *page) listener(l *listener) {
	p.text("  - address", l.address)
	if l.webSocket {
		p.line("    websocket: {origins: []}")
	}
	if l.cert != "" {
		p.line("    tls:")
		p.text("      cert", l.cert)
		p.text("      key", l.key)
		p.text("      intermediates", l.intermediates)
		p.text("      client_ca", l.clientCA)
	}
	p.text("    anonymous_user", l.anonymousUser)
}

func (p *page) users(users []*user) {
	if everyone := share(users); len(everyone.publish)+len(everyone.receive)+len(everyone.deny) > 0 {
		p.line("\neveryone:")
		p.grants("  ", everyone)
	}
	p.line("\n# Nobody is an admin yet. To see everyone's clients and waits, and the bridges, give a user admin: true.")
	p.line("users:")
	for _, u := range users {
		p.text("  - name", u.name)
		p.text("    password_hash", u.hash)
		p.grants("    ", u.own)
	}
}

func (p *page) bridge(b *bridge) {
	p.text("  - name", b.name)
	p.text("    url", b.url)
	p.text("    client_id", b.clientID)
	p.text("    username", b.username)
	if b.ca != "" || b.cert != "" || b.alpn != "" {
		p.line("    tls:")
		p.text("      ca", b.ca)
		p.text("      cert", b.cert)
		p.text("      key", b.key)
		p.text("      alpn", b.alpn)
	}
	p.text("    keep_alive", b.keepAlive)
	p.text("    state_topic", b.stateTopic)
	p.mappings("    send", b.send)
	p.mappings("    receive", b.receive)
	p.text("    remote_prefix", b.remotePrefix)
}
