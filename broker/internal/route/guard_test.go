package route

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestForgettingALapseNeverBringsItsMessagesBack(t *testing.T) {
	var l Lapses
	late := &Message{Guard: l.Guard([]wire.Fence{2})}
	unfenced := &Message{Guard: l.Guard(nil)}
	if l.Recalls(late) {
		t.Fatal("a message was recalled while its lease lasted")
	}
	for fence := wire.Fence(2); fence < MaxLapses+10; fence++ {
		l.Add(fence)
		if !l.Recalls(late) {
			t.Fatalf("the message came back at fence %d", fence)
		}
	}
	if len(l.numbers) != MaxLapses || l.Recalls(unfenced) || l.Recalls(&Message{Guard: l.Guard([]wire.Fence{1})}) {
		t.Fatalf("%d lapses are remembered, or a message that none concerns was recalled", len(l.numbers))
	}
}
