//go:build !race

package broker_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// The race detector is left out because it makes pools drop what they are given.
func TestAPublishThatStoresNothingIsAcknowledgedWithoutAnAllocation(t *testing.T) {
	const batch, pubackSize = 500, 4
	b := target{t: t, address: testbed.Start(t, "data_dir: "+t.TempDir()).Address}
	sub, pub := b.dial(mqtt.Options{}), b.dial(mqtt.Options{})
	sub.Subscribe("plant/+", 0)
	m := mqtt.Message{Topic: "plant/7", Payload: "21.5"}
	received := make([]byte, batch*len(pub.Packet(m).Bytes()))
	m.QoS = 1
	sent, pubacks := bytes.Repeat(pub.Packet(m).Bytes(), batch), make([]byte, batch*pubackSize)
	perBatch := testing.AllocsPerRun(20, func() {
		_, err := pub.Write(sent)
		expectEqual(t, "writing", err, nil)
		_, err = io.ReadFull(sub, received)
		expectEqual(t, "reading the messages", err, nil)
		_, err = io.ReadFull(pub, pubacks)
		expectEqual(t, "reading the PUBACKs", err, nil)
	})
	if perBatch > batch/10 { // a read or a write may take a few
		t.Errorf("%v allocations for %d publishes", perBatch, batch)
	}
}
