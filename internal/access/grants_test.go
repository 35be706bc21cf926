package access

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

func filters(list string) (all []class.Filter) {
	for topics := range strings.FieldsSeq(list) {
		all = append(all, filter(topics))
	}
	return all
}

func classOf(topic string) class.Class {
	c, _ := class.FromTopic(topic)
	return c
}

// rightsOf gives a user the same grants in both directions. With no name it is anonymous.
func rightsOf(name, grants, deny string) *Rights {
	u := User{Name: name, Publish: filters(grants), Receive: filters(grants), Deny: filters(deny)}
	if name == "" {
		u.Name, u.Anonymous = "local", true
	}
	return NewPolicy("attesa", []User{u, {Name: "other"}}).Rights(u.Name)
}

func TestNamesAndIDsAreFilledInAsPlainText(t *testing.T) {
	for _, c := range []struct{ name, id, grants, deny, allowed, denied string }{
		{"a.b", "x", "tele/%u/#", "", "tele/a.b tele/a.b/c", "tele/a/b tele/%u tele/a.bc"},
		{"ann", "7", "s/plug-%c-%u/+ %c%c", "", "s/plug-7-ann/a 77",
			"s/plug-7-ann s/plug-8-ann/a s/plug-77-ann/a 7 777"},
		{"%c", "x", "a/%u", "", "a/%c", "a/x"},
		{"ann", "%u", "a/%c", "", "a/%u", "a/ann"},
		{"", "x", "a/%u b/%c", "", "b/x", "a/local a/ a/%u"},
		{"ann", "", "a/%c/# b/x%c", "", "", "a/ a//b b/x a/%c"},
		{"ann", "+", "a/%c", "", "", "a/b"},
		{"ann", "#", "a/%c", "", "", "a a/b"},
		{"ann", "b/c", "a/%c", "", "", "a/b/c a/b"},
		{"ann", "$SYS", "%c/#", "", "", "$SYS $SYS/broker/uptime"},
		{"ann", "attesa", "%c/#", "", "", "attesa/errors attesa/reply/other"},
		{"ann", "x", "+/# $SYS/#", "a/b/# $SYS/a", "a a/c $SYS/b", "a/b a/b/c $SYS/a $app"},
		{"ann", "x", "+/#", "a/%c/key b/%u", "a/y/key b/bob", "a/x/key b/ann"},
		{"ann", "", "+/#", "a/%c/key b", "a/y/door", "a/y/key b"},
		{"ann", "x+", "+/#", "a/%c/key", "a/y/door", "a/x/key"},
		{"ann", "x/y", "+/#", "a/%c/key", "b", "a/x/y/key a/x/key"},
		{"", "x", "+/#", "a/n-%u/key", "a/n-ann/door", "a/n-ann/key a/n-/key"},
	} {
		r := rightsOf(c.name, c.grants, c.deny).For(c.id)
		for topics, want := range map[string]bool{c.allowed: true, c.denied: false} {
			for topic := range strings.FieldsSeq(topics) {
				if r.MayPublish(classOf(topic)) != want || r.MayReceive(classOf(topic)) != want ||
					r.MayListen(filter(topic)) != want {
					t.Errorf("%+v: %s is not %t", c, topic, want)
				}
			}
		}
	}
}

func TestADenialRefusesTheFiltersThatItLeavesNothingOf(t *testing.T) {
	r := rightsOf("ann", "cmnd/#", "cmnd/safety/# +/reply/#")
	for topics, want := range map[string]bool{
		"#":                true,
		"cmnd/+/off":       true,
		"cmnd/safety/+":    false,
		"+/safety/#":       false,
		"attesa/reply/ann": true,
	} {
		if r.MayListen(filter(topics)) != want {
			t.Errorf("%s is not %t", topics, want)
		}
	}
	if !r.MayReceive(classOf("attesa/reply/ann")) {
		t.Error("a denial took the user's replies away")
	}
}

func TestAnAnonymousUserHasTheReplyTopicsThatNobodyOwns(t *testing.T) {
	r := rightsOf("", "", "")
	for topic, want := range map[string]bool{
		"attesa/reply/local/a": true,
		"attesa/reply/f00d":    true,
		"attesa/reply/other":   false,
		"attesa/reply/other/a": false,
		"attesa/errors":        false,
	} {
		if r.OwnsReplyTopic(topic) != want || r.MayReceive(classOf(topic)) != want ||
			r.MayListen(filter(topic+"/#")) != want {
			t.Errorf("%s is not %t", topic, want)
		}
	}
}

func TestFiltersAgreeWithTheTopicsThatTheySelect(t *testing.T) {
	topics := []string{"a", "b", "c"}
	for i := 0; strings.Count(topics[i], "/") < 3; i++ {
		topics = append(topics, topics[i]+"/a", topics[i]+"/b", topics[i]+"/c")
	}
	anyOf := func(levels ...string) *rapid.Generator[string] {
		return rapid.Custom(func(t *rapid.T) string {
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom(levels), 1, 3).Draw(t, "levels"), "/") +
				rapid.SampledFrom([]string{"", "/#"}).Draw(t, "end")
		})
	}
	rapid.Check(t, func(t *rapid.T) {
		grant := anyOf("a", "+", "%u", "%c").Draw(t, "grant")
		deny := anyOf("a", "+", "%u", "%c").Draw(t, "deny")
		asked := filter(anyOf("a", "b", "+").Draw(t, "asked"))
		r, fill := rightsOf("a", grant, deny).For("b"), strings.NewReplacer("%u", "a", "%c", "b").Replace
		for _, topic := range topics {
			c := classOf(topic)
			if want := filter(fill(grant)).Matches(c) && !filter(fill(deny)).Matches(c); r.MayReceive(c) != want {
				t.Fatalf("%s is not %t", topic, want)
			}
		}
		some := slices.ContainsFunc(topics, func(topic string) bool {
			return asked.Matches(classOf(topic)) && r.MayReceive(classOf(topic))
		})
		if r.MayWait(asked) != some {
			t.Fatalf("MayWait is not %t", some)
		}
	})
}

var fleetRights = rightsOf("plug7", "plant/# tele/%u/# shellies/shelly-%c/#", "cmnd/safety/# shellies/+/%c/key")

func TestJudgingAMessageAllocatesNothing(t *testing.T) {
	c := classOf("shellies/shelly-7/relay")
	reply := classOf("attesa/reply/f00d")
	anonymous := rightsOf("", "", "")
	if n := testing.AllocsPerRun(10, func() {
		r := fleetRights.For("7")
		if !r.MayReceive(c) || !r.MayPublish(c) || r.For("").MayReceive(c) || !anonymous.MayReceive(reply) {
			t.Error("a wrong answer")
		}
	}); n > 0 && testing.CoverMode() == "" { // counters keep For from being inlined
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkMayReceive(b *testing.B) {
	c := classOf("shellies/shelly-7/relay")
	for range b.N { // b.Loop would keep For from being inlined
		fleetRights.For("7").MayReceive(c)
	}
}
