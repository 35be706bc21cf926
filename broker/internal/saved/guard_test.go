package saved

import (
	"slices"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func TestAStoredCommandKeepsItsFencesAndExpiresIfTheClockWentBack(t *testing.T) {
	c, _ := class.FromTopic("cmnd/press")
	for ahead, expired := range map[time.Duration]bool{0: false, time.Hour: true} {
		published := time.Now().Add(ahead)
		guard := &route.Guard{Published: published, Holding: []wire.Fence{1 << 50, 7}, Lapses: 3}
		stored := Message(&route.Message{Class: c, Expires: published.Add(time.Hour), Guard: guard})
		m, _, err := Item(store.Item{Note: Note(route.Envelope{QoS: 1}), Message: stored.Head})
		if err != nil || m.Expired() != expired || !slices.Equal(m.Guard.Holding, guard.Holding) ||
			m.Guard.Lapses != 3 {
			t.Fatalf("published %s ahead: got %+v, %v", ahead, m, err)
		}
		for size := range len(stored.Head) {
			if _, _, err := Item(store.Item{Note: []byte{1}, Message: stored.Head[:size]}); err == nil {
				t.Fatalf("its first %d bytes pass for a message", size)
			}
		}
	}
}
