package mosquitto

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// placeholder is the one user of a broker whose files name none of its certificates.
const placeholder = "replace-with-a-common-name"

type user struct {
	name, hash    string
	anonymous     bool
	own, patterns grants
}

// carryUsers returns none if the broker is open to all.
func (c *conf) carryUsers(listeners []*listener) []*user {
	if !slices.ContainsFunc(listeners, func(l *listener) bool { return l.hasLogins() || l.acl != nil }) {
		return nil
	}
	acls := map[string]*acl{"": withoutACL} // by path
	for _, l := range listeners {
		if path := l.acl.path(c.home); acls[path] == nil {
			acls[path] = readACL(l.acl.lines(c.home))
			acls[path].applyClientIDs(listeners)
		}
	}

	passwords, rules := c.commonFiles(listeners)
	named := acls[rules.path(c.home)]
	users, advice := readPasswords(passwords, c.home)
	if slices.ContainsFunc(listeners, func(l *listener) bool { return l.clientCA != "" }) {
		users = withCertificates(users, named)
	}
	listed := map[string]bool{}
	for _, u := range users {
		named.grant(u)
		listed[u.name] = true
	}
	for _, a := range acls {
		for _, l := range a.named {
			if a != named || !listed[l.value] {
				l.note("left out with its topic lines, since this user has no password that is carried over")
			}
		}
	}

	users = append(users, c.anonymousUsers(listeners, acls, listed)...)
	if len(users) == 0 {
		passwords.fail("no user can be carried over from this file; %s", advice)
	}
	return users
}

// commonFiles returns the password and ACL files of the users with names. Each
// of them can use every listener of Attesa, so no listener may have allowed less.
func (c *conf) commonFiles(listeners []*listener) (passwords, rules *line) {
	const reason = "Attesa has one list of users for all its listeners, and %s is another file; merge the two"
	for _, l := range listeners {
		if l.passwords != nil && passwords == nil {
			passwords = l.passwords
		}
		if l.hasLogins() && rules == nil {
			rules = l.acl
		}
	}
	if !slices.ContainsFunc(listeners, (*listener).hasLogins) {
		return nil, nil
	}
	for _, l := range listeners {
		if l.passwords != nil && l.passwords.path(c.home) != passwords.path(c.home) {
			l.passwords.fail(reason, passwords.place())
		}
		switch {
		case l.acl.path(c.home) == rules.path(c.home):
		case rules == nil:
			l.acl.fail("the users of another listener have no acl_file, and in Attesa could do as much on this one; " +
				"give all listeners the same file")
		case l.acl != nil:
			l.acl.fail(reason, rules.place())
		case l.hasLogins():
			l.start.note("this has no acl_file, but users who log in here now have the grants from %s", rules.place())
		}
	}
	return passwords, rules
}

// someHash is how hashes begin, Mosquitto's own and its plugins'.
var someHash = regexp.MustCompile(`^[^:]*:\s*(\$\w+\$|(?i:PBKDF2)\w*[$:]|\{\w+\})`)

// readPasswords also says what to do about the passwords that it cannot take.
func readPasswords(file *line, home string) (users []*user, advice string) {
	if file == nil {
		return nil, ""
	}
	lines := file.lines(home)
	advice = "for plain passwords, run mosquitto_passwd -U on the file first"
	if slices.ContainsFunc(lines, func(l *line) bool { return someHash.MatchString(l.value) }) {
		// That command would take each hash for a password.
		advice = "set such passwords again with mosquitto_passwd, in a copy of the file"
	}
	first := map[string]*line{}
	for _, l := range lines {
		name, hash, paired := strings.Cut(l.value, ":")
		name, hash = strings.Trim(name, blanks), strings.Trim(hash, blanks)
		switch {
		case !paired:
			l.note("left out; expected NAME:HASH")
		case first[name] != nil && first[name].value != l.value:
			l.fail("line %d has another password for this user; keep one of the two", first[name].number)
		case first[name] != nil:
		case wire.CheckLevel(name) != nil:
			l.note("left out, because of the user's name: %v", wire.CheckLevel(name))
		case access.CheckHash(hash) != nil:
			l.note("left out, since this is no whole hash of Mosquitto's own; %s", advice)
		default:
			first[name] = l
			users = append(users, &user{name: name, hash: hash})
		}
	}
	return users, advice
}

// withCertificates adds the users that only the ACL names.
func withCertificates(users []*user, a *acl) []*user {
	listed := map[string]bool{}
	for _, u := range users {
		listed[u.name] = true
	}
	for _, l := range a.named {
		if !listed[l.value] && wire.CheckLevel(l.value) == nil {
			listed[l.value] = true
			users = append(users, &user{name: l.value})
		}
	}
	if len(users) == 0 {
		return []*user{{name: placeholder}}
	}
	return users
}

// anonymousUsers makes one for each ACL that clients with no name come under.
func (c *conf) anonymousUsers(listeners []*listener, acls map[string]*acl, taken map[string]bool) (users []*user) {
	names := map[*acl]string{}
	for _, l := range listeners {
		if !l.anonymous {
			continue
		}
		a := acls[l.acl.path(c.home)]
		if names[a] == "" {
			u := &user{name: "anonymous", anonymous: true}
			for n := 2; taken[u.name]; n++ {
				u.name = fmt.Sprint("anonymous", n)
			}
			a.grant(u)
			names[a], taken[u.name] = u.name, true
			users = append(users, u)
		}
		l.anonymousUser = names[a]
		if l.passwords == nil {
			l.start.note("Mosquitto took any user name here with no check; " +
				"a client that gives one now needs that user's password")
		}
	}
	for _, a := range acls {
		for _, r := range a.anonymous {
			if names[a] == "" {
				r.note(`left out; above the first "user" line it is for anonymous clients, and none can connect`)
			}
		}
	}
	return users
}

// applyClientIDs turns %c into %u where Mosquitto made each client's id its name.
func (a *acl) applyClientIDs(listeners []*listener) {
	var forcing []*line
	for _, l := range listeners {
		if option := l.options["use_username_as_clientid"]; option.isTrue() {
			forcing = append(forcing, option)
			option.note("clients keep their own ids, which no other user can take over")
		}
	}
	for i, r := range a.patterns {
		switch {
		case len(forcing) == 0 || !strings.Contains(r.topics, "%c"):
		case len(forcing) == len(listeners):
			a.patterns[i].topics = strings.ReplaceAll(r.topics, "%c", "%u")
		default:
			r.fail("%s makes %%c the user's name on one listener, "+
				"and in Attesa those clients could choose it; write %%u", forcing[0].place())
		}
	}
}
