package latest_test

import (
	"fmt"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/base/latest"
)

func TestTheKeysThatWereSetLastAreKept(t *testing.T) {
	var m latest.Map[string, int]
	for i, key := range []string{"a", "b", "c", "a", "d", "e"} {
		m.Set(key, i, 4)
	}
	m.DeleteFunc(func(key string) bool { return key == "d" })
	var got string
	for key, value := range m.All() {
		got += fmt.Sprint(key, value, " ")
	}
	if _, kept := m.Get("b"); kept || got != "e5 a3 c2 " || m.Len() != 3 || m.Oldest() != 2 {
		t.Errorf("it has %s", got)
	}
}
