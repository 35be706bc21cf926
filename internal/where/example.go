package where

// This file writes a payload that passes some tests, for a person to read and then publish.

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

// longestExampleArray bounds the nulls that are put before an element. A higher index is taken for a key.
const longestExampleArray = 64

// Example returns model, a payload that a device has sent, with each field that the tests
// want one value for set to that. A field keeps its type. Where the model lacks it, "false"
// becomes a boolean and "42" a number, in the objects and arrays that the path describes.
func (ts Tests) Example(model string) string {
	payload := jsontext.Raw(trim(model))
	if _, err := jsontext.Walk(string(payload), jsontext.Lenient, nil); err != nil {
		payload = quoted(string(payload))
	}
	isText := model != "" && !payload.IsObject() && !payload.IsArray()
	for _, part := range ts.Parts() {
		t := &part[0]
		if t.namesValue() && (t.path == wholePayload || isText && t.route.canonical() == "0") {
			return t.wholeExample(model)
		}
		if slices.ContainsFunc(part, func(t test) bool { return t.namesValue() }) {
			payload = part.setInBestElement(payload)
			model = string(payload)
		}
	}
	return model
}

// ExampleLike is [Tests.Example] where only some leaves of the model are known. It has
// only the fields that are tested, with the types of those leaves.
func (ts Tests) ExampleLike(leaves []Leaf) string {
	var model jsontext.Raw
	for _, leaf := range leaves {
		steps := leaf.Path.route().steps()
		if slices.ContainsFunc(ts, func(t test) bool { return slices.Equal(t.route.steps(), steps) }) {
			model = setField(model, steps, 0, func(jsontext.Raw) jsontext.Raw { return leaf.Value })
		}
	}
	return ts.Example(string(model))
}

func (t *test) namesValue() bool { return t.operator == eq || t.operator == in }

func (t *test) wholeExample(model string) string {
	if _, isQuoted := unquote(trim(model)); isQuoted {
		return string(quoted(t.operands[0].spelt))
	}
	return t.operands[0].spelt
}

// setInBestElement lets the star of tests that share one stand for the element that needs the fewest changes.
func (ts Tests) setInBestElement(payload jsontext.Raw) (best jsontext.Raw) {
	fewest := len(ts) + 1
	for element := range longestExampleArray {
		changed, changes := payload, 0
		for i := range ts {
			if t := &ts[i]; t.namesValue() {
				before := changed
				changed = setField(changed, t.route.steps(), element, t.valueLike)
				if changed != before {
					changes++
				}
			}
		}
		if changes < fewest {
			best, fewest = changed, changes
		}
		if !strings.Contains(string(ts[0].route), star) {
			break
		}
	}
	return best
}

// steps takes the path apart into keys, indexes and stars.
func (r route) steps() (steps []string) {
	path := Path(strings.ReplaceAll(r.canonical(), star, "."+star+"."))
	for start := 0; start < len(path); {
		end := path.stepEnd(start)
		if end > start {
			steps = append(steps, path[start:end].asKey())
		}
		start = end + 1
	}
	return steps
}

// A member is one of an object, or an element, which has no key.
type member struct{ key, value jsontext.Raw }

// setField returns v, which may be missing, with what value makes of the field at steps.
// A star stands for that element, or else the last.
func setField(v jsontext.Raw, steps []string, element int, value func(old jsontext.Raw) jsontext.Raw) jsontext.Raw {
	if len(steps) == 0 {
		return value(v)
	}
	if inner, err := jsontext.Parse(v.Content()); err == nil && (inner.IsObject() || inner.IsArray()) {
		return quoted(string(setField(inner, steps, element, value)))
	}
	var members []member
	if v.IsObject() || v.IsArray() {
		for key, old := range v.Each {
			members = append(members, member{key, old})
		}
	}
	at, err := strconv.Atoi(steps[0])
	isIndex := err == nil && 0 <= at && at < max(len(members), longestExampleArray)
	taken, isObject := 1, v.IsObject()
	switch {
	case steps[0] == star:
		at = max(0, min(element, len(members)-1))
		isObject = isObject && len(members) > 0
	case isObject:
		at, taken = findMember(members, steps)
	case !isIndex:
		members, at, isObject = nil, 0, true
	}
	for len(members) <= at {
		members = append(members, member{key: quoted(steps[0])})
	}
	members[at].value = setField(members[at].value, steps[taken:], element, value)
	return joinMembers(members, isObject)
}

// findMember returns the member whose key the first few steps spell, or else the place of a new one.
func findMember(members []member, steps []string) (at, taken int) {
	for taken := 1; taken <= len(steps); taken++ {
		key := strings.Join(steps[:taken], ".")
		if at := slices.IndexFunc(members, func(m member) bool { return m.key.Text() == key }); at >= 0 {
			return at, taken
		}
	}
	return len(members), 1
}

func joinMembers(members []member, isObject bool) jsontext.Raw {
	texts := make([]string, len(members))
	for i, m := range members {
		texts[i] = string(cmp.Or(m.value, "null"))
		if isObject {
			texts[i] = string(m.key) + ":" + texts[i]
		}
	}
	if isObject {
		return jsontext.Raw("{" + strings.Join(texts, ",") + "}")
	}
	return jsontext.Raw("[" + strings.Join(texts, ",") + "]")
}

// valueLike spells the test's value as the device spells old, which may be missing.
func (t *test) valueLike(old jsontext.Raw) jsontext.Raw {
	wanted := &t.operands[0]
	if word := jsontext.Raw(wanted.word); word.IsLiteral() && (!old.IsString() || t.json.IsNull()) {
		return word
	}
	return quoted(wanted.spelt)
}

func quoted(text string) jsontext.Raw { return spellLeaf(text) }

// spellLeaf writes a string, number, boolean or null. It leaves < and & as a person would write them.
func spellLeaf(leaf json.Token) jsontext.Raw {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(leaf) // none of those can fail
	return jsontext.Raw(strings.TrimSuffix(out.String(), "\n"))
}
