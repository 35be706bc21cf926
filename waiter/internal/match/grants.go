package match

import (
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Quotes are grants that note each class which they allow. As a [Viewer]'s, they
// end up with every class that its reasons name or quote.
type Quotes struct {
	Grants
	Classes []class.Class // in memory of their own
}

// MayReceive answers as the grants do.
func (q *Quotes) MayReceive(c class.Class) bool {
	if !q.Grants.MayReceive(c) {
		return false
	}
	q.Add(c)
	return true
}

// Add notes classes that are quoted in some other way.
func (q *Quotes) Add(classes ...class.Class) {
	for _, c := range classes {
		if !slices.Contains(q.Classes, c) {
			own, _ := class.FromTopic(strings.Clone(c.Topic())) // it is one already
			q.Classes = append(q.Classes, own)
		}
	}
}

// AllReceivable reports whether g may receive each of classes.
func AllReceivable(g Grants, classes []class.Class) bool {
	return !slices.ContainsFunc(classes, func(c class.Class) bool { return !g.MayReceive(c) })
}
