package where

// A question is what an index asks of a payload.
type question struct {
	route  route
	about  subject
	wanted *substrings // if a text is to be searched for them all at once
}

// question returns what tells t, an eq or a contains, from others of its kind.
func (t *test) question() question {
	if t.operator == contains {
		return question{route: t.route, about: itsElementKeys}
	}
	return question{route: t.route, about: itsKeys}
}

type subject uint8

const (
	itsKeys        subject = iota // for eq
	itsElementKeys                // for contains
	itsExtremes                   // for the ordering tests
)

// An answer sums up everything that a question's route leads to.
type answer struct {
	first           key
	others          map[key]struct{}
	lowest, highest number
	found           bool // there is a key, or a number
	anyKey          bool // there is a text that was not searched, and may contain anything
	searched        bool // there is one that was searched, for the substrings up to serial
	serial          uint64
}

func (a *answer) addField(f field) {
	if f.scalar() {
		a.addKey(f.key())
	}
}

// addText adds the keys of the substrings in text, which is the content of v.
func (a *answer) addText(v place, text string, wanted *branch) {
	if wanted == nil || a.anyKey {
		a.anyKey = true
		return
	}
	a.searched = true
	a.serial = wanted.newest
	finished := wanted.search(text, func(part *substring) {
		a.addKey(part.key)
		v.noteSubstring(part.text)
	})
	a.anyKey = !finished
}

// addLatecomers adds the substrings that the index has gained since the search.
// Any of them may be in the text.
func (a *answer) addLatecomers(wanted *branch) {
	wanted.addedAfter(a.serial, func(part *substring) { a.addKey(part.key) })
}

func (a *answer) addKey(k key) {
	switch {
	case !a.found:
		a.first, a.found = k, true
	case k == a.first:
	case a.others == nil:
		a.others = map[key]struct{}{k: {}}
	default:
		a.others[k] = struct{}{}
	}
}

func (a *answer) addNumber(n number) {
	if !a.found || n.compare(a.lowest) < 0 {
		a.lowest = n
	}
	if !a.found || n.compare(a.highest) > 0 {
		a.highest = n
	}
	a.found = true
}

func (p *Payload) workOut(q question) (a answer) {
	var wanted *branch
	if q.wanted != nil {
		wanted = q.wanted.root.Load()
	}
	finder(p.find).each(q.route, func(v place) {
		switch f := v.field(); {
		case q.about == itsKeys:
			a.addField(f)
		case q.about == itsExtremes && f.numeric:
			a.addNumber(f.number)
		case q.about == itsElementKeys && f.kind == array:
			for element := range v.children {
				a.addField(element.field())
			}
		case q.about == itsElementKeys && (f.kind == text || f.kind == dubious):
			a.addText(v, f.spelt, wanted)
		}
	})
	return a
}

// answer with postpone does no work on a large payload. It finds nothing for a
// new question, and leaves that to AnswerPostponed.
func (p *Payload) answer(q question, postpone bool) answer {
	if !p.Large() {
		return p.workOut(q)
	}
	a, known := p.answers[q]
	switch {
	case known && a.searched:
		a.addLatecomers(q.wanted.root.Load())
	case known:
	case postpone:
		p.postponed = append(p.postponed, q)
	default:
		if p.answers == nil {
			p.answers = make(map[question]answer, len(p.postponed))
		}
		a = p.workOut(q)
		p.answers[q] = a
	}
	return a
}

// AnswerPostponed does the reading that [Index.Preview] left undone, and reports
// whether there was any. If so, another preview may find more.
func (p *Payload) AnswerPostponed() bool {
	for _, q := range p.postponed {
		p.answer(q, false)
	}
	some := len(p.postponed) > 0
	p.postponed = nil
	return some
}
