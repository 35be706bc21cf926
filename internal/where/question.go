package where

// A question is what an index asks of a payload.
type question struct {
	route route
	about subject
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
	text            bool // there is a text, which may contain anything
}

func (a *answer) addKey(f field) {
	if !f.scalar() {
		return
	}
	switch k := f.key(); {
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
	finder(p.find).each(q.route, func(v value) {
		switch f := v.field(); {
		case q.about == itsKeys:
			a.addKey(f)
		case q.about == itsExtremes && f.numeric:
			a.addNumber(f.number)
		case q.about == itsElementKeys && f.kind == array:
			for element := range v.children {
				a.addKey(element.field())
			}
		case q.about == itsElementKeys:
			a.text = a.text || f.kind == text || f.kind == dubious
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
