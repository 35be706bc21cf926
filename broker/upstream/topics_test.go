package upstream_test

import (
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
)

func TestTopicsAreThoseThatTheWaiterHears(t *testing.T) {
	_, _, me := openMosquitto(t, "")
	me.retain("door/back", "shut")
	me.Publish("other", "nobody waits for it")
	me.arm(`"id":"w","message_class":"door"`)
	me.ask("list", `"id":"l"`)
	reason := jsonpath.Parse(me.Next().Payload).Get("waits.0.reason").Str
	equal(t, reason, strings.HasPrefix(reason, "door/back has a retained message"), true)

	me.Publish("door/front", "open")
	me.Expect("matched", "open")
	me.ask("topics", `"id":"t"`)
	equal(t, "topics", jsonpath.Parse(me.Next().Payload).Get("topics.#.[topic,payload,count,retained]").String(),
		`[["door/back","shut",0,true],["door/front","open",1,false]]`)
}
