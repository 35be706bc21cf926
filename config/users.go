package config

import (
	"regexp"

	"gopkg.in/yaml.v3"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

var bcryptHash = regexp.MustCompile(`^\$2[aby]\$(0[4-9]|[12]\d|3[01])\$[./A-Za-z0-9]{53}$`)

func readUsers(v value, c *Config, needPasswords bool) []access.User {
	var users []access.User
	lines := map[string]int{}
	for _, entry := range v.list() {
		s := entry.section("name", "password_hash", "publish", "receive", "admin")
		name, hash := s.get("name"), s.get("password_hash")
		u := access.User{
			Name:         name.text(),
			PasswordHash: hash.text(),
			Publish:      readFilters(s.get("publish"), c),
			Receive:      readFilters(s.get("receive"), c),
			Admin:        s.get("admin").boolean(),
		}
		users = append(users, u)
		if entry.given() && entry.node.Kind != yaml.MappingNode {
			continue // a fault already
		}
		switch {
		case !name.given():
			name.fail("every user needs a name")
		case !name.check(wire.CheckLevel(u.Name)):
		case lines[u.Name] > 0:
			name.fail("the user on line %d has the same name", lines[u.Name])
		default:
			lines[u.Name] = name.line
		}
		switch {
		case hash.given() && !bcryptHash.MatchString(u.PasswordHash):
			hash.fail(`expected a bcrypt hash of 60 characters that starts with "$2"; make one with "attesa hash-password"`)
		case !hash.given() && needPasswords:
			hash.fail(`this user could never log in; add a hash from "attesa hash-password", or a listener with client_ca`)
		}
	}
	return users
}

func readFilters(v value, c *Config) []class.Filter {
	var filters []class.Filter
	for _, entry := range v.oneOrMore() {
		if f, ok := readFilter(entry, c); ok {
			filters = append(filters, f)
		}
	}
	return filters
}

// readFilter admits a filter that can select messages.
func readFilter(v value, c *Config) (class.Filter, bool) {
	text, ok := v.scalar()
	if !ok && v.given() || !v.check(c.Limits.CheckTopic(text)) {
		return class.Filter{}, false
	}
	f, err := class.ParseFilter(text)
	if v.check(err) && c.Waiter.Prefix.Reserves(f.TopicFilter()) {
		v.fail("topics under %q are the service's own, and are never messages; remove this (every user may already send requests and read its own replies)", string(c.Waiter.Prefix))
		return f, false
	}
	return f, err == nil
}
