package where

// This file judges tests one field at a time, for devices that send only what changed.

import (
	"iter"
	"slices"
)

// A Verdict is what is known of the field of one test.
type Verdict uint8

// The verdicts.
const (
	Unseen    Verdict = iota // no message has had the field
	Passed                   // its latest value passes
	Failed                   // its latest value fails
	Uncertain                // a message that was lost or unreadable may have changed it
)

// Verdicts have one verdict for each of some [Tests].
type Verdicts []Verdict

// Parts yields the tests that are judged as one, each with the position of its
// first: a single test, or all those that one element must pass.
func (ts Tests) Parts() iter.Seq2[int, Tests] {
	return func(yield func(int, Tests) bool) {
		for i := 0; i < len(ts); {
			part := ts[i:].firstUnit(0).Tests
			if !yield(i, part) {
				return
			}
			i += len(part)
		}
	}
}

// Field returns the path that one of the [Tests.Parts] reads, up to any star.
func (ts Tests) Field() Path { return ts.firstUnit(0).path }

// HoldUnseen reports whether the tests hold without their fields, as "exists":false does.
func (ts Tests) HoldUnseen() bool {
	return ts.holdFrom(func(Path) readings { return readings{} }, 0)
}

// Judge appends what the payload says of each test.
func (ts Tests) Judge(p *Payload, verdicts Verdicts) Verdicts {
	for _, part := range ts.Parts() {
		verdict := part.judge(p)
		for range part {
			verdicts = append(verdicts, verdict)
		}
	}
	return verdicts
}

func (ts Tests) judge(p *Payload) Verdict {
	u := ts.firstUnit(0)
	found := p.find(u.path)
	switch {
	case !found.either().found() && found[0].form == noFields:
		return Uncertain
	case !found.either().found() && !p.removes(u.path):
		return Unseen
	case u.holds(p.find):
		return Passed
	}
	return Failed
}

// Mentions reports whether the payload outdates what earlier ones said of a field.
func (p *Payload) Mentions(path Path) bool {
	found := p.find(path)
	return found.either().found() || found[0].form == noFields || p.removes(path)
}

// removes reports whether something on the way to a missing field is there, and
// is no object. Only objects are sent in part: {"door":null} leaves no door.open.
func (p *Payload) removes(path Path) bool {
	isObject := func(v place) bool {
		container := v.container()
		return container.form == asJSON && container.json.IsObject()
	}
	if !slices.ContainsFunc(p.roots[:], isObject) {
		return true
	}
	for end := 1; end < len(path); end++ {
		if path[end] != '.' && path[end] != '[' || path[:end] == "$" {
			continue
		}
		above := p.find(path[:end])
		if above.either().found() && !slices.ContainsFunc(above[:], isObject) {
			return true
		}
	}
	return false
}

// HoldBy reports whether the verdicts show that every test surely holds, and
// whether that is at least possible.
func (ts Tests) HoldBy(verdicts Verdicts) (surely, possibly bool) {
	surely = true
	for i, part := range ts.Parts() {
		if verdicts[i] == Uncertain {
			surely = false
		} else if !part.holdBy(verdicts[i]) {
			return false, false
		}
	}
	return surely, true
}

func (ts Tests) holdBy(v Verdict) bool { return v == Passed || v == Unseen && ts.HoldUnseen() }

// FailuresBy says which tests do not hold by the verdicts, and why. latest is
// the last payload that went into them.
func (ts Tests) FailuresBy(verdicts Verdicts, latest *Payload) (reasons []string) {
	for i, part := range ts.Parts() {
		if part.holdBy(verdicts[i]) {
			continue
		}
		if now := part.judge(latest); now == Failed || now == Uncertain {
			reasons = append(reasons, part.Failures(latest)...)
			continue
		}
		reasons = append(reasons, "wanted "+part.String()+", but "+[...]string{
			Unseen:    "no message has had that field yet",
			Failed:    "the last message that had that field failed",
			Uncertain: "a message that was missed or unreadable may have changed that field",
		}[verdicts[i]])
	}
	return reasons
}
