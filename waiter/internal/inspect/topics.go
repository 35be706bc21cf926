package inspect

// This file shows what the site sends: the topics that were heard, and the retained ones.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/topics"
)

// topicsOfAClient is how many of a client's latest topics are shown with it.
const topicsOfAClient = 20

var everyTopic, _ = class.FromTopicFilter("#")

// Topics returns a page of the topics that v may receive.
func (v *Viewer) Topics(t wire.Topics) wire.TopicList {
	found := v.FindTopics(t.Filters, t.After, t.Limit+1)
	n := len(wire.Fitting(found, wire.PageBytes(v.source.Limits())))
	page := wire.TopicList{Topics: found[:min(max(n, 1), t.Limit, len(found))]}
	if len(page.Topics) < len(found) {
		page.Next = wire.TopicCursor(page.Topics[len(page.Topics)-1].Topic)
	}
	v.quoteTopics(page.Topics)
	return page
}

// FindTopics returns, in order, up to most topics past after that v may receive and
// that match one of the filters. Without filters, all do.
func (v *Viewer) FindTopics(filters []class.Filter, after string, most int) []wire.Topic {
	if len(filters) == 0 {
		filters = []class.Filter{everyTopic}
	}
	heard := firstOf{most: most, compare: func(a, b *topics.Topic) int {
		return strings.Compare(a.Class.Topic(), b.Class.Topic())
	}}
	v.source.Topics().Each(func(t *topics.Topic) {
		matches := func(f class.Filter) bool { return f.Matches(t.Class) }
		if t.Class.Topic() > after && heard.wants(t) &&
			slices.ContainsFunc(filters, matches) && v.rights.MayReceive(t.Class) {
			heard.add(t)
		}
	})
	found := []wire.Topic{}
	for _, t := range heard.sorted() {
		found = append(found, v.spellTopic(t))
	}
	for _, f := range filters {
		found = mergeRetained(found, v.retained(f, after, most))
		found = found[:min(len(found), most)]
	}
	return found
}

func (v *Viewer) retained(f class.Filter, after string, most int) (found []wire.Topic) {
	broker := v.source.Retained()
	if broker == nil {
		return nil
	}
	broker.EachRetained(f, after, func(c class.Class, payload []byte) bool {
		if v.rights.MayReceive(c) {
			t := wire.Topic{Topic: c.Topic(), Retained: true}
			t.SetPayload(payload, len(payload))
			found = append(found, t)
		}
		return len(found) < most
	})
	return found
}

// mergeRetained joins two lists in order of topic. Of a topic in both, what was heard counts.
func mergeRetained(heard, retained []wire.Topic) []wire.Topic {
	merged := make([]wire.Topic, 0, len(heard)+len(retained))
	for len(heard) > 0 && len(retained) > 0 {
		switch order := strings.Compare(heard[0].Topic, retained[0].Topic); {
		case order > 0:
			merged, retained = append(merged, retained[0]), retained[1:]
		case order == 0:
			heard[0].Retained, retained = true, retained[1:]
		default:
			merged, heard = append(merged, heard[0]), heard[1:]
		}
	}
	return append(append(merged, heard...), retained...)
}

// spellTopic names another user's client only to an admin.
func (v *Viewer) spellTopic(t *topics.Topic) wire.Topic {
	spelt := wire.Topic{Topic: t.Class.Topic(), Count: t.Count, Retained: t.RetainedAt > 0, Via: t.Via}
	spelt.SetPayload(t.Start(), t.Size)
	if t.Count > 0 {
		spelt.Age = new(wire.InSeconds(max(0, v.source.Topics().Now()-t.At)))
	}
	if v.rights.Admin() || t.User == v.user {
		spelt.User, spelt.ClientID = t.User, t.ClientID
	}
	return spelt
}

func (v *Viewer) quoteTopics(shown []wire.Topic) {
	for i := range shown {
		c, _ := class.FromTopic(shown[i].Topic) // it is one already
		v.quotes.Classes = append(v.quotes.Classes, c)
	}
}

// AddTopics gives each client the topics that it was the last to publish on, the
// newest first, as far as v may receive them.
func (v *Viewer) AddTopics(page *wire.Roster) {
	room := wire.PageBytes(v.source.Limits()) / 4 / max(1, len(page.Clients)+len(page.Departed))
	v.addTopics(page.Clients, room)
	v.addTopics(page.Departed, room)
}

func (v *Viewer) addTopics(clients []wire.Client, room int) {
	for i := range clients {
		c := &clients[i]
		newest := firstOf{most: topicsOfAClient, compare: func(a, b *topics.Topic) int {
			return cmp.Or(cmp.Compare(b.At, a.At), strings.Compare(a.Class.Topic(), b.Class.Topic()))
		}}
		v.source.Topics().Each(func(t *topics.Topic) {
			if t.ClientID == c.ID && t.User == c.User && newest.wants(t) && v.rights.MayReceive(t.Class) {
				newest.add(t)
			}
		})
		for _, t := range newest.sorted() {
			spelt := v.spellTopic(t)
			spelt.Retained = v.isRetained(t.Class)
			c.Topics = append(c.Topics, spelt)
		}
		c.Topics = wire.Fitting(c.Topics, room)
		v.quoteTopics(c.Topics)
	}
}

func (v *Viewer) isRetained(c class.Class) bool {
	f, _ := class.FromTopicFilter(c.Topic()) // every topic is a filter
	return len(v.retained(f, "", 1)) > 0
}

// firstOf keeps copies of the first few topics of many, in the memory of twice as few.
type firstOf struct {
	most    int
	compare func(a, b *topics.Topic) int
	kept    []*topics.Topic
	last    *topics.Topic // none after it is wanted; nil until there have been too many
}

func (f *firstOf) wants(t *topics.Topic) bool { return f.last == nil || f.compare(t, f.last) < 0 }

func (f *firstOf) add(t *topics.Topic) {
	f.kept = append(f.kept, new(*t))
	if len(f.kept)/2 >= f.most {
		f.last = f.sorted()[f.most-1]
	}
}

func (f *firstOf) sorted() []*topics.Topic {
	slices.SortFunc(f.kept, f.compare)
	f.kept = f.kept[:min(len(f.kept), f.most)]
	return f.kept
}
