package jsonpath_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
)

func TestEachKindOfStepFindsItsPart(t *testing.T) {
	const text = `{"n":2,"waits":[{"id":"a","met":true},{"id":"b"},{"id":"c","met":true}]}`
	for path, want := range map[string]string{
		"waits.1.id":                `"b"`,
		"waits.3":                   ``,
		"n.x":                       ``,
		"waits.0.{met,x,id}":        `{"met":true,"id":"a"}`,
		"waits.#":                   `3`,
		"waits.#.met":               `[true,true]`,
		`waits.#(id=="c").met`:      `true`,
		`waits.#(id=="d")`:          ``,
		`waits.#(id=="b")#`:         `[{"id":"b"}]`,
		"[n,missing,waits.0.id]":    `[2,"a"]`,
		"waits.#.[id,met,anything]": `[["a",true],["b"],["c",true]]`,
	} {
		if got := jsonpath.Get(text, path).Raw; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}
