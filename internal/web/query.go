package web

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// readQuery reads a URL's query or a form's body; what says which. Devices
// leave semicolons unescaped, and mean them as text.
func readQuery(text, what string) (url.Values, *wire.Error) {
	values, err := url.ParseQuery(strings.ReplaceAll(text, ";", "%3B"))
	if err != nil {
		return nil, wire.Errorf(wire.BadRequest, "%s cannot be read: %v", what, err)
	}
	return values, checkText(values, what)
}

func checkText(values url.Values, what string) *wire.Error {
	for name, given := range values {
		if !utf8.ValidString(name + " " + strings.Join(given, " ")) {
			return wire.Errorf(wire.BadRequest, "%.80q in %s is not UTF-8 text", name, what)
		}
	}
	return nil
}

func (x *exchange) query() (url.Values, *wire.Error) {
	return readQuery(x.URL.RawQuery, "the URL's query")
}

// takeFlag removes a field that is true or false from a query.
func takeFlag(query url.Values, name string) (bool, *wire.Error) {
	if !query.Has(name) {
		return false, nil
	}
	set, err := strconv.ParseBool(strings.Join(query[name], ","))
	if err != nil {
		return false, wire.Errorf(wire.BadRequest, "%s must be true or false, as in &%[1]s=true", name)
	}
	query.Del(name)
	return set, nil
}

// objectOf makes a JSON object of strings. A name that is repeated gets a list.
func objectOf(values url.Values) map[string]any {
	object := map[string]any{}
	for name, given := range values {
		if len(given) == 1 {
			object[name] = given[0]
		} else {
			object[name] = given
		}
	}
	return object
}

// pageRequest makes a request of a query that asks for a page, for the parser to judge.
func (x *exchange) pageRequest() ([]byte, *wire.Error) {
	query, err := x.query()
	request := objectOf(query)
	if limit, notNumber := strconv.Atoi(strings.Join(query["limit"], ",")); notNumber == nil {
		request["limit"] = limit
	}
	for _, name := range []string{"causes", "offline", "queued", "refused"} {
		if set, notFlag := strconv.ParseBool(strings.Join(query[name], ",")); notFlag == nil {
			request[name] = set
		}
	}
	return wire.JSON(request), err
}

// appendJSON leaves <, > and & as they were sent, which json.Marshal would respell.
func appendJSON(out []byte, value any) []byte {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings, and lists and maps of them, cannot fail
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
