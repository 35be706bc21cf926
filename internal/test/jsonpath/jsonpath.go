// Package jsonpath lets tests name a part of an answer as it was sent, without the
// product's own types in between.
//
// A path is steps with dots between them. The empty path is the whole value.
//
//	name          an object's member
//	0             an array's element
//	#             an array's length
//	#.path        that path of each element that has it, as an array
//	#(name==1)    the first element whose member is that JSON
//	#(name==1)#   all such elements, as an array
//	[path,path]   those of the paths that are there, as an array; they cannot nest
//	{name,name}   those of the members that are there, as an object
package jsonpath

import (
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

// A Result is one JSON value. The zero Result is none.
type Result struct {
	Raw string  // its JSON
	Str string  // if it is a string
	Num float64 // if it is a number
}

// Parse returns the value that text is, or none if it is not JSON.
func Parse[T ~string | ~[]byte](text T) Result {
	v, _ := jsontext.Parse(string(text))
	return resultOf(v)
}

// Get returns the part of text at path.
func Get[T ~string | ~[]byte](text T, path string) Result { return Parse(text).Get(path) }

func resultOf(v jsontext.Raw) Result {
	return Result{Raw: string(v), Str: v.Content(), Num: v.Number()}
}

// Exists reports whether there is a value, even null.
func (r Result) Exists() bool { return r.Raw != "" }

// Int returns the whole part of a number.
func (r Result) Int() int64 { return int64(r.Num) }

// Bool reports whether r is true.
func (r Result) Bool() bool { return r.Raw == "true" }

// String returns a string's content, and the JSON of anything else.
func (r Result) String() string { return jsontext.Raw(r.Raw).Text() }

// Equal compares strings and numbers by what they say, and the rest by its JSON.
// A value that is not there equals null.
func (r Result) Equal(other Result) bool {
	a, b := jsontext.Raw(r.Raw), jsontext.Raw(other.Raw)
	switch {
	case a.IsString() && b.IsString(), a.IsNumber() && b.IsNumber():
		return r.Str == other.Str && r.Num == other.Num
	case a == "" || b == "":
		return a == b || a+b == "null"
	}
	return a == b
}

// Members yields those of an object, or the elements of an array with no name.
func (r Result) Members(yield func(name string, value Result) bool) {
	jsontext.Raw(r.Raw).Each(func(key, value jsontext.Raw) bool { return yield(key.Text(), resultOf(value)) })
}

// Array returns the elements of an array.
func (r Result) Array() (elements []Result) {
	if !jsontext.Raw(r.Raw).IsArray() {
		return nil
	}
	for _, element := range r.Members {
		elements = append(elements, element)
	}
	return elements
}

// Get returns the part of r at path.
func (r Result) Get(path string) Result {
	if path == "" || !r.Exists() {
		return r
	}
	if list, ok := strings.CutPrefix(path, "["); ok {
		var found []Result
		for part := range strings.SplitSeq(strings.TrimSuffix(list, "]"), ",") {
			found = append(found, r.Get(part))
		}
		return arrayOf(found)
	}
	if list, ok := strings.CutPrefix(path, "{"); ok {
		return r.only(strings.Split(strings.TrimSuffix(list, "}"), ","))
	}
	if jsontext.Raw(r.Raw).IsArray() {
		return among(r.Array(), path)
	}
	if !jsontext.Raw(r.Raw).IsObject() {
		return Result{}
	}
	name, rest, _ := strings.Cut(path, ".")
	return resultOf(jsontext.Member(r.Raw, name)).Get(rest)
}

func (r Result) only(names []string) Result {
	var members []string
	for _, name := range names {
		if member := r.Get(name); member.Exists() {
			members = append(members, strconv.Quote(name)+":"+member.Raw)
		}
	}
	return Result{Raw: "{" + strings.Join(members, ",") + "}"}
}

// among is Get for an array.
func among(elements []Result, path string) Result {
	if query, ok := strings.CutPrefix(path, "#("); ok {
		return search(elements, query)
	}
	if path == "#" {
		return Parse(strconv.Itoa(len(elements)))
	}
	step, rest, _ := strings.Cut(path, ".")
	if step == "#" {
		var found []Result
		for _, element := range elements {
			found = append(found, element.Get(rest))
		}
		return arrayOf(found)
	}
	position, err := strconv.Atoi(step)
	if err != nil || position < 0 || position >= len(elements) {
		return Result{}
	}
	return elements[position].Get(rest)
}

// search follows the rest of a path after "#(".
func search(elements []Result, query string) Result {
	test, rest, _ := strings.Cut(query, ")")
	name, wanted, _ := strings.Cut(test, "==")
	var found []Result
	for _, element := range elements {
		if element.Get(name).Equal(Parse(wanted)) {
			found = append(found, element)
		}
	}
	switch {
	case rest == "#":
		return arrayOf(found)
	case found == nil:
		return Result{}
	}
	return found[0].Get(strings.TrimPrefix(rest, "."))
}

func arrayOf(results []Result) Result {
	var texts []string
	for _, r := range results {
		if r.Exists() {
			texts = append(texts, r.Raw)
		}
	}
	return Result{Raw: "[" + strings.Join(texts, ",") + "]"}
}
