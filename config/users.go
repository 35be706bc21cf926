package config

import (
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// readUsers adds everyone's grants to each user's own.
func readUsers(v, everyone value, c *Config, e *endpoints) []access.User {
	shared := everyone.section("publish", "receive", "deny")
	publish := readGrants(shared.get("publish"), c)
	receive := readGrants(shared.get("receive"), c)
	deny := readGrants(shared.get("deny"), c)
	if everyone.given() && !v.given() {
		everyone.fail("these grants are added to each user's, and with no users nothing is checked; add users")
	}

	var users []access.User
	lines := map[string]int{}
	for entry := range v.list() {
		s := entry.section("name", "password_hash", "publish", "receive", "deny", "admin", "publish_by_get")
		u := access.User{
			Name:         s.get("name").text(),
			PasswordHash: s.get("password_hash").text(),
			Publish:      append(readGrants(s.get("publish"), c), publish...),
			Receive:      append(readGrants(s.get("receive"), c), receive...),
			Deny:         append(readGrants(s.get("deny"), c), deny...),
			Admin:        s.get("admin").boolean(),
			PublishByGet: s.get("publish_by_get").boolean(),
		}
		u.Anonymous = u.Name != "" && slices.ContainsFunc(c.Listeners, func(l Listener) bool {
			return l.AnonymousUser == u.Name
		})
		users = append(users, u)
		if entry.given() && !entry.isSection() {
			continue // a fault already
		}
		checkName(s.get("name"), lines, "user")
		checkLogin(s, u, c.Upstream == nil && len(e.clientCAs) == 0)
	}
	return users
}

// checkName notes the line of a name that is one topic level and is new.
func checkName(name value, lines map[string]int, kind string) {
	switch text := name.text(); {
	case !name.given():
		name.fail("every %s needs a name", kind)
	case !name.check(wire.CheckLevel(text)):
	case lines[text] > 0:
		name.fail("the %s on line %d has the same name", kind, lines[text])
	default:
		lines[text] = name.line
	}
}

func checkLogin(s section, u access.User, needsPassword bool) {
	hash := s.get("password_hash")
	switch err := access.CheckHash(u.PasswordHash); {
	case hash.given() && err != nil:
		hash.fail(`%v; make one with "attesa hash-password"`, err)
	case !hash.given() && needsPassword && !u.Anonymous:
		hash.fail(`this user could never log in; ` +
			`add a hash from "attesa hash-password", or a listener with client_ca or anonymous_user`)
	case !hash.given() && u.PublishByGet:
		s.get("publish_by_get").fail("HTTP logs users in by password; add a password_hash")
	case hash.given() && strings.Contains(u.Name, ":"):
		s.get("name").warn(`a name with ":" cannot log in over HTTP, where the colon starts the password`)
	}
	if u.Admin && u.Anonymous {
		s.get("admin").fail("this user is a listener's anonymous_user, so anyone would be an admin; " +
			"give admin to a user who logs in")
	}
	if u.Admin && u.PublishByGet {
		s.get("publish_by_get").fail("any web page can make an admin's browser send a GET; " +
			"give this to the device's own user")
	}
}
