package notation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// An Object is a JSON object as it was typed. Unlike a map, it keeps its order and a name that
// is repeated: a field may have two tests of one kind, and a request's parser refuses a repeat.
type Object []Member

// A Member is a name in an object, and its value.
type Member struct {
	Name  string
	Value json.RawMessage
}

// ParseObject reads a JSON object that somebody typed, or says what is wrong with it.
func ParseObject(text []byte) (Object, error) {
	var whole json.RawMessage
	switch err := json.Unmarshal(text, &whole); {
	case err != nil:
		return nil, withLine(text, err)
	case !utf8.Valid(whole):
		return nil, errors.New("not UTF-8 text")
	case !isObject(string(whole)):
		return nil, errors.New("it is not an object")
	}
	return MembersOf(whole), nil
}

// withLine adds the place of a syntax error in a text of several lines.
func withLine(text []byte, err error) error {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok || !bytes.Contains(bytes.TrimSpace(text), []byte("\n")) {
		return err
	}
	before := text[:max(syntax.Offset-1, 0)] // the offset counts the faulty byte
	return fmt.Errorf("line %d: %w", bytes.Count(before, []byte("\n"))+1, err)
}

// MembersOf takes valid JSON apart. Anything but an object has no members.
func MembersOf(value json.RawMessage) Object {
	decoder := json.NewDecoder(bytes.NewReader(value))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	var members Object
	for decoder.More() {
		token, _ := decoder.Token()
		name, isName := token.(string)
		m := Member{Name: name}
		if !isName || decoder.Decode(&m.Value) != nil {
			break
		}
		members = append(members, m)
	}
	return members
}

// MarshalJSON writes every member, in order.
func (o Object) MarshalJSON() ([]byte, error) {
	members := make([]string, len(o))
	for i, m := range o {
		members[i] = jsonString(m.Name) + ":" + string(m.Value)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

func isObject(text string) bool { return strings.HasPrefix(strings.TrimLeft(text, " \t\r\n"), "{") }

func jsonString(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return string(quoted)
}

// jsonText returns the content of a JSON string, and false for anything else.
func jsonText(value string) (string, bool) {
	var text string
	ok := strings.HasPrefix(value, `"`) && json.Unmarshal([]byte(value), &text) == nil
	return text, ok
}

func isNumber(text string) bool {
	return strings.IndexAny(strings.TrimSpace(text), "-0123456789") == 0 && json.Valid([]byte(text))
}
