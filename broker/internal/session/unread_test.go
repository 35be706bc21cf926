package session_test

import (
	"bytes"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestOnlySoManyClientsThatReadNoAnswersAreHeldBackAndTheNextIsDisconnected(t *testing.T) {
	inBed(t, func(b *bed) {
		const room = 16
		b.limits.MaxQueuedBytes = limits.MiB
		flood := func(n int) *client {
			c := b.connect(mqtt.Options{ClientID: fmt.Sprint(n)}, "new")
			c.write(bytes.Repeat(ping.Bytes(), 70_000))
			return c
		}
		disconnected := func() int64 {
			time.Sleep(time.Second)
			return b.pool.Stats.Drops[stats.SlowReader].Load()
		}
		var held []*client
		for n := range room {
			held = append(held, flood(n))
		}
		expect(t, "disconnected", disconnected(), 0)

		extra := flood(room)
		expect(t, "disconnected", disconnected(), 1)
		select {
		case <-extra.conn.Released():
		default:
			t.Error("the one too many is still connected")
		}

		for len(held[0].conn.Take()) > 0 { // one that reads again gives up its place
			synctest.Wait()
		}
		held = append(held, flood(room+1))
		expect(t, "disconnected", disconnected(), 1)
		for _, c := range held {
			for len(c.conn.Take()) > 0 {
				synctest.Wait()
			}
			c.send(ping)
			c.expect("pingresp")
		}
	})
}
