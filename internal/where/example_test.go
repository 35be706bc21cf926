package where

import (
	"fmt"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

func TestAnExampleHasTheDevicesTypesAndShapeAndPasses(t *testing.T) {
	for _, c := range []struct{ tests, model, want string }{
		{`{"contact":"false"}`, ``, `{"contact":false}`},
		{`{"contact":"False"}`, `{"battery":97.0,"contact":true}`, `{"battery":97.0,"contact":false}`},
		{`{"contact":false}`, `{"contact":"true"}`, `{"contact":"false"}`},
		{`{"ENERGY.Power":"0"}`, ``, `{"ENERGY":{"Power":0}}`},
		{`{"ENERGY.Power":"0"}`, `{"ENERGY.Power":7}`, `{"ENERGY.Power":0}`},
		{`{"0":"42"}`, ``, `[42]`},
		{`{"0":"42"}`, `["41","ok"]`, `["42","ok"]`},
		{`{"0":"42"}`, `41`, `42`},
		{`{"$.a[1].b":"007"}`, `offline now`, `{"a":[null,{"b":"007"}]}`},
		{`{"v1\\.2":{"in":["a","b"]},"id":12345678901234567891}`, ``, `{"id":12345678901234567891,"v1.2":"a"}`},
		{`{".":"ON"}`, `OFF`, `ON`},
		{`{".":"ON"}`, `"OFF"`, `"ON"`},
		{`{"m.state":"1"}`, `{"m":"{\"state\":0}"}`, `{"m":"{\"state\":1}"}`},
		{`{"v.*.id":"t","v.*.n":"3"}`, `{"v":[{"id":"h","n":1},{"id":"t","n":2}]}`,
			`{"v":[{"id":"h","n":1},{"id":"t","n":3}]}`},
		{`{"*.on":"true"}`, ``, `[{"on":true}]`},
		{`{"temp":{"lt":60}}`, `{"temp": 54}`, `{"temp": 54}`},
	} {
		tests, err := Read("where", jsontext.Raw(c.tests))
		if err != nil {
			t.Fatal(err)
		}
		got := tests.Example(c.model)
		if payload := NewPayload([]byte(got)); got != c.want || !tests.Hold(&payload) {
			t.Errorf("%s on %s gives %s, want %s, which passes", c.tests, c.model, got, c.want)
		}
	}
}

func TestAnExampleTakesOnlyItsTypesFromAPayloadThatWasCut(t *testing.T) {
	tests, _ := Read("where", `{"job.id":"42","on":"true"}`)
	got := tests.ExampleLike(Leaves(`{"a":1,"job":{"id":"41","b":2},"o`, true))
	if want := `{"job":{"id":"42"},"on":true}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLeavesAreThoseThatAreWholeAndThatAPathCanName(t *testing.T) {
	for _, c := range []struct {
		payload string
		cut     bool
		want    string
	}{
		{`{"a":{"b.c":[1.50,"x"]},"*":1,"":2,"R&D":null}`, false, `[{a.b\.c.0 1.50} {a.b\.c.1 "x"} {R\&D null}]`},
		{`{"on":true,"power":12`, true, `[{on true}]`},
		{`{"on":true,"power":12`, false, `[]`},
		{`[1] pump stopped`, false, `[]`},
		{"ON\r\n", false, `[{. "ON"}]`},
		{`a long text`, true, `[]`},
	} {
		if got := fmt.Sprint(Leaves(c.payload, c.cut)); got != c.want {
			t.Errorf("%s has %s, want %s", c.payload, got, c.want)
		}
	}
}
