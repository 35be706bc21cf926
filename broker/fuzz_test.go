package broker_test

import (
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func fuzzSeeds(version byte) [][]byte {
	var noProperties []byte
	if version == 5 {
		noProperties = []byte{0}
	}
	subscribe := func(filter string, options byte) []byte {
		return mqtt.Packet{
			Type:  mqtt.Subscribe,
			Flags: 2,
			Body:  slices.Concat(mqtt.Uint16(1), noProperties, mqtt.String(filter), []byte{options}),
		}.Bytes()
	}
	publish := func(topic, payload string, qos byte) []byte {
		properties := mqtt.Properties{mqtt.CorrelationData: mqtt.String("c")}
		return mqtt.Message{
			Topic:      topic,
			Payload:    payload,
			QoS:        qos,
			ID:         1,
			Retain:     qos == 2,
			Properties: properties,
		}.Packet(version).Bytes()
	}
	ack := func(kind, flags byte) []byte {
		return mqtt.Packet{Type: kind, Flags: flags, Body: mqtt.Uint16(1)}.Bytes()
	}
	connect := mqtt.Options{
		Version:    version,
		ClientID:   "c",
		Persistent: true,
		Will:       &mqtt.Message{Topic: "gone", Payload: "x"},
	}.Packet().Bytes()
	return [][]byte{
		slices.Concat(connect, subscribe("#", 2), publish("t", "x", 2), ack(mqtt.Pubrel, 2),
			ack(mqtt.Pubrec, 0), ack(mqtt.Pubcomp, 0), []byte{0xe0, 0}),
		slices.Concat(connect, subscribe("$share/g/+", 1), publish("t", "x", 1),
			ack(mqtt.Puback, 0), []byte{0xc0, 0, 0xe0, 1, 4}),
		slices.Concat(connect, subscribe("attesa/reply/a", 1),
			publish("attesa/wait", `{"reply_to":"attesa/reply/a","id":"j","ack":true,`+
				`"any_of":[{"message_class":"t","retained":true,"where":{"a":{"gt":1}}}]}`, 1),
			publish("attesa/publish", `{"message_class":["t"],"value":[1]}`, 0),
			publish("attesa/list", `{"reply_to":"attesa/reply/a"}`, 0),
			publish("attesa/cancel", `{"reply_to":"attesa/reply/a","ack":true}`, 2)),
		slices.Concat(connect, []byte{0x82, 6, 0, 1, 0, 0, 1, 'a'}),
		{0x10, 0xff, 0xff, 0xff, 0x7f},
	}
}

// Whatever one connection sends, it ends, and another client's waits go on.
func FuzzConnection(f *testing.F) {
	for _, version := range mqtt.Versions {
		for _, seed := range fuzzSeeds(version) {
			f.Add(seed)
		}
	}
	b := testbed.Start(f, "log: {level: error}\nlimits: "+
		"{session_expiry: 10ms, max_retained: 100, max_packet_size: 64KiB}")
	f.Fuzz(func(t *testing.T, input []byte) {
		bystander := listen(mqtt.Dial(t, b.Address, mqtt.Options{}), "out of the fuzzer's reach")
		defer reset(bystander.Conn)
		bystander.wait(`"message_class":"out of reach"`)

		conn, err := net.Dial("tcp", b.Address)
		if err != nil {
			t.Fatal(err)
		}
		defer reset(conn)
		_ = conn.SetDeadline(time.Now().Add(mqtt.Patience))
		var writer sync.WaitGroup
		defer writer.Wait()
		writer.Go(func() {
			_, _ = conn.Write(input) // the broker may hang up at any point
			_ = conn.(*net.TCPConn).CloseWrite()
		})
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Fatal("the connection never ended")
		}

		bystander.Publish("out of reach", "x")
		bystander.Expect("matched", "x")
	})
}

// reset closes a connection without leaving its port in TIME_WAIT.
func reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}
