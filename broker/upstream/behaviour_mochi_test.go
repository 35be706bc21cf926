package upstream_test

import (
	"strconv"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

// notOnMochi are the behaviours that docs/mochihook.md does not promise.
var notOnMochi = map[string]string{
	"a durable outcome is kept":                       "the hook has no durable waits",
	"only the embedded broker sees a requester leave": "mochi tells the hook only after it has closed the connection",
}

func TestTheSameBehaviourInsideAMochiServer(t *testing.T) {
	t.Parallel()
	address := testbed.StartMochi(t, "").Address
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) {
			if why, differs := notOnMochi[name]; differs {
				t.Skip(why)
			}
			another := func() *peer { return join(t, address, "attesa", "") }
			level := "t" + strconv.FormatInt(serial.Add(1), 10)
			behaviour(stage{
				T: t, mode: "embedded", me: another(), device: another(), another: another,
				class: "plant." + level, tree: "plant/" + level, prefix: "attesa",
			})
		})
	}
}
