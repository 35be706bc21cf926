package mosquitto

import (
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// grants are the three lists of a user, as topic filters.
type grants struct{ publish, receive, deny []string }

func (g *grants) lists() []*[]string { return []*[]string{&g.publish, &g.receive, &g.deny} }

func (g *grants) add(r rule) {
	if r.denies() {
		g.deny = appendNew(g.deny, r.topics)
	}
	if r.read {
		g.receive = appendNew(g.receive, r.topics)
	}
	switch f := filter(r.topics); {
	case !r.write:
	case !strings.HasPrefix(r.topics+"/", "$SYS/"):
		g.publish = appendNew(g.publish, r.topics)
	case f.Overlaps(filter(bridgeState)):
		g.publish = appendNew(g.publish, f.Intersection(filter(bridgeState)).TopicFilter())
	}
}

func appendNew[T comparable](list []T, entry T) []T {
	if slices.Contains(list, entry) {
		return list
	}
	return append(list, entry)
}

// grant gives a user its own rules and the file's patterns.
func (a *acl) grant(u *user) {
	name, own := u.name, a.users[u.name]
	if u.anonymous {
		name, own = "", a.anonymous
	}
	for _, r := range own {
		u.own.add(r)
	}
	for _, r := range a.patterns {
		if u.anonymous && strings.Contains(r.topics, "%u") {
			continue
		}
		if !r.denies() || a.mustDeny(r, name, own) {
			u.patterns.add(r)
		}
	}
}

// mustDeny reports whether a "pattern deny" has to be one of a user's denials.
// In Mosquitto it beats other patterns only, and the user's own grants beat it.
func (a *acl) mustDeny(denial rule, name string, own []rule) bool {
	reach := func(r rule) string {
		return strings.ReplaceAll(class.Widen(r.topics, "%c", "+"), "%u", name)
	}
	denied := reach(denial)
	overlaps := func(topics string) bool { return filter(topics).Overlaps(filter(denied)) }
	if !slices.ContainsFunc(own, func(r rule) bool { return !r.denies() && overlaps(r.topics) }) {
		return true
	}
	// It can go if the user's own grants give all that it takes from the patterns.
	needed := func(gives func(rule) bool) bool {
		return slices.ContainsFunc(a.patterns, func(p rule) bool {
			return gives(p) && overlaps(reach(p)) && !slices.ContainsFunc(own, func(r rule) bool {
				return gives(r) && filter(r.topics).Covers(filter(reach(p)).Intersection(filter(denied)))
			})
		})
	}
	if !needed(func(r rule) bool { return r.read }) && !needed(func(r rule) bool { return r.write }) {
		return false
	}
	who := "anonymous clients"
	if name != "" {
		who = "the user " + name
	}
	denial.note("this now also beats the topic lines of %s, which Mosquitto put first", who)
	return true
}

// share moves the patterns that all users have into everyone's grants, and the
// others into each user's own.
func share(users []*user) (everyone grants) {
	for i, common := range everyone.lists() {
		*common = slices.Clone(*users[0].patterns.lists()[i])
		for _, u := range users {
			*common = slices.DeleteFunc(*common, func(topics string) bool {
				grantsNothing := u.anonymous && common != &everyone.deny && strings.Contains(topics, "%u")
				return !grantsNothing && !slices.Contains(*u.patterns.lists()[i], topics)
			})
		}
		for _, u := range users {
			own := u.own.lists()[i]
			for _, topics := range *u.patterns.lists()[i] {
				if !slices.Contains(*common, topics) {
					*own = appendNew(*own, topics)
				}
			}
		}
	}
	return everyone
}
