package mqttconn

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
	"go.uber.org/goleak"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience turns a hang into a failure.
const patience = 30 * time.Second

// A bed is a connection, and the broker's end of its socket, which the test plays.
type bed struct {
	*testing.T
	*Conn
	far       net.Conn
	login     *packets.ConnectPacket
	connected chan error
	handled   chan Message // the handler waits until each is taken
}

// dial returns once the broker has the CONNECT.
func dial(t *testing.T, adjust func(*Options, *limits.Limits)) *bed {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expectError(t, err, nil)
	defer listener.Close()
	l := &limits.Limits{
		ConnectTimeout:          patience,
		StallTimeout:            patience,
		MaxPacketSize:           limits.KiB,
		MaxQueuedBytesPerClient: limits.MiB,
	}
	o := Options{URL: "tcp://" + listener.Addr().String(), ClientID: "me", Limits: func() *limits.Limits { return l }}
	if adjust != nil {
		adjust(&o, l)
	}
	b := &bed{T: t, Conn: New(t.Context(), o), connected: make(chan error, 1), handled: make(chan Message)}
	go func() { b.connected <- b.Connect(b.handle) }()
	b.far, err = listener.Accept()
	expectError(t, err, nil)
	t.Cleanup(func() {
		b.Close()
		b.far.Close()
	})
	expectError(t, b.far.SetDeadline(time.Now().Add(patience)), nil)
	b.login = read[*packets.ConnectPacket](b)
	return b
}

func connect(t *testing.T, adjust func(*Options, *limits.Limits)) *bed {
	b := dial(t, adjust)
	b.write(packets.Connack<<4, 2, 0, packets.Accepted)
	expectError(t, <-b.connected, nil)
	return b
}

func (b *bed) handle(m Message) {
	select {
	case b.handled <- m:
	case <-b.Conn.Context().Done():
	}
}

func (b *bed) write(bytes ...byte) {
	b.Helper()
	_, err := b.far.Write(bytes)
	expectError(b.T, err, nil)
}

func (b *bed) acknowledge(kind byte, id uint16, codes ...byte) {
	b.write(append([]byte{kind << 4, byte(2 + len(codes)), byte(id >> 8), byte(id)}, codes...)...)
}

func (b *bed) deliver(id uint16, payload string) {
	header := packets.FixedHeader{MessageType: packets.Publish, Qos: 1}
	p := packets.PublishPacket{FixedHeader: header, TopicName: "a", MessageID: id, Payload: []byte(payload)}
	expectError(b.T, p.Write(b.far), nil)
}

// read returns the next packet that is no ping.
func read[P packets.ControlPacket](b *bed) P {
	b.Helper()
	for {
		packet, err := packets.ReadPacket(b.far)
		expectError(b.T, err, nil)
		if wanted, ok := packet.(P); ok {
			return wanted
		}
		if _, ping := packet.(*packets.PingreqPacket); !ping {
			b.Fatalf("the broker got %v", packet)
		}
	}
}

func (b *bed) expectEnd(want error) {
	b.Helper()
	select {
	case <-b.Conn.Context().Done():
	case <-time.After(patience):
	}
	expectError(b.T, b.Err(), want)
}

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestTheLoginSaysWhatTheOptionsDo(t *testing.T) {
	got := connect(t, func(o *Options, _ *limits.Limits) {
		o.Username, o.Password = "gw", "secret"
		o.Persistent = true
		o.Will = &Message{Topic: "gone", Payload: []byte("x"), QoS: 1, Retain: true}
	}).login
	switch {
	case got.ClientIdentifier != "me", got.Username != "gw", string(got.Password) != "secret",
		got.CleanSession, got.ProtocolVersion != 4, got.Keepalive != 10,
		got.WillTopic != "gone", string(got.WillMessage) != "x", got.WillQos != 1, !got.WillRetain:
		t.Fatalf("got %v", got)
	}
}

func TestAFailedLoginSaysWhy(t *testing.T) {
	for name, c := range map[string]struct {
		answer []byte
		want   error
	}{
		"password": {[]byte{packets.Connack << 4, 2, 0, packets.ErrRefusedBadUsernameOrPassword}, ErrLogin},
		"rights":   {[]byte{packets.Connack << 4, 2, 0, packets.ErrRefusedNotAuthorised}, ErrLogin},
		"level":    {[]byte{packets.Connack << 4, 2, 0, packets.ErrRefusedBadProtocolVersion}, ErrLevel},
		"hang-up":  {nil, ErrHungUp},
		"not MQTT": {[]byte("\x15\xff\xff\xff\xff\x7f"), errMalformed},
	} {
		t.Run(name, func(t *testing.T) {
			b := dial(t, nil)
			b.write(c.answer...)
			b.far.Close()
			expectError(t, <-b.connected, c.want)
		})
	}
}

func TestPacketsLeaveInOrderWithoutWaitingForAnswers(t *testing.T) {
	b := connect(t, nil)
	var sent []Pending
	for i := range byte(100) {
		sent = append(sent, b.Publish("a", 1, false, []byte{i}))
	}
	for i, pending := range sent {
		p := read[*packets.PublishPacket](b)
		if int(p.Payload[0]) != i {
			t.Fatalf("message %d came in place of %d", p.Payload[0], i)
		}
		b.acknowledge(packets.Puback, p.MessageID)
		expectError(t, b.Await(pending), nil)
	}
}

func TestASubscriptionNamesTheFiltersThatWereRefused(t *testing.T) {
	b := connect(t, nil)
	suback := b.Subscribe(1, "open", "secret")
	p := read[*packets.SubscribePacket](b)
	codes := []byte{1, 1}
	codes[slices.Index(p.Topics, "secret")] = 0x80
	b.acknowledge(packets.Suback, p.MessageID, codes...)
	expectError(t, b.Await(suback), nil)
	if got := suback.Refused(); !slices.Equal(got, []string{"secret"}) {
		t.Fatalf("got %q", got)
	}
}

func TestAMessageOverTheLimitIsSkippedAndCanBeAcknowledged(t *testing.T) {
	b := connect(t, nil)
	b.deliver(7, strings.Repeat("x", 2000))
	b.deliver(8, "next")
	large := <-b.handled
	if !large.Skipped || large.Topic != "a" || large.Payload != nil {
		t.Fatalf("got %+v", large)
	}
	large.Ack()
	if id := read[*packets.PubackPacket](b).MessageID; id != 7 {
		t.Fatalf("acknowledged %d", id)
	}
	if next := <-b.handled; next.Skipped || string(next.Payload) != "next" {
		t.Fatalf("got %+v", next)
	}
}

func TestABurstIsAcknowledgedAheadOfTheHandlerAndOnlyOnce(t *testing.T) {
	b := connect(t, func(o *Options, _ *limits.Limits) { o.AckBursts = true })
	for id := range uint16(burstStart) {
		b.deliver(id+1, "")
	}
	for want := range uint16(burstStart) {
		if id := read[*packets.PubackPacket](b).MessageID; id != want+1 {
			t.Fatalf("acknowledged %d, want %d", id, want+1)
		}
	}
	for range burstStart {
		(<-b.handled).Ack()
	}
	b.deliver(99, "")
	(<-b.handled).Ack()
	if id := read[*packets.PubackPacket](b).MessageID; id != 99 {
		t.Fatalf("acknowledged %d again", id)
	}
}

func TestWhatCameBeforeAHangUpIsHandledAndNothingBlocksAfterIt(t *testing.T) {
	b := connect(t, nil)
	b.deliver(1, "last")
	b.far.Close()
	if m := <-b.handled; string(m.Payload) != "last" {
		t.Fatalf("got %+v", m)
	}
	b.expectEnd(ErrHungUp)
	expectError(t, b.Await(b.Publish("a", 1, false, nil)), ErrHungUp)
}

func TestSyncWaitsForTheHandler(t *testing.T) {
	b := connect(t, nil)
	synced := make(chan Position)
	go func() {
		_ = b.Sync("unused") // a failure shows in the position
		synced <- b.Handled()
	}()
	id := read[*packets.UnsubscribePacket](b).MessageID
	b.deliver(1, "x")
	b.acknowledge(packets.Unsuback, id)
	<-b.handled
	if got := <-synced; got != (Position{Messages: 1, Bytes: 6}) {
		t.Fatalf("got %+v", got)
	}
}

func TestAnUnansweredPacketEndsTheConnection(t *testing.T) {
	b := connect(t, func(_ *Options, l *limits.Limits) { l.StallTimeout = time.Millisecond })
	expectError(t, b.Await(b.Publish("a", 1, false, nil)), ErrUnanswered)
}

func TestASilentLinkIsPingedAndThenGivenUp(t *testing.T) {
	b := connect(t, func(o *Options, _ *limits.Limits) {
		o.Timing = Timing{KeepAlive: time.Hour, PingEvery: time.Second, DeadAfter: time.Second}
	})
	read[*packets.PingreqPacket](b)
	b.expectEnd(ErrDead)
}

func TestACallerGivesUpOnALinkThatIsBehindWithoutEndingIt(t *testing.T) {
	b := connect(t, nil)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	caller, large := b.Within(ctx), make([]byte, limits.MiB)
	var last Pending
	for range 100 { // more than the sockets hold
		last = caller.Publish("a", 1, false, large)
	}
	if last.answer != nil {
		t.Error("all was taken, though the broker reads nothing")
	}
	expectError(t, caller.Await(last), context.DeadlineExceeded)
	expectError(t, b.Err(), nil)
}

func TestOnlyDisconnectSparesTheWill(t *testing.T) {
	t.Run("Disconnect", func(t *testing.T) {
		b := connect(t, nil)
		b.Disconnect()
		read[*packets.DisconnectPacket](b)
	})
	t.Run("Close", func(t *testing.T) {
		b := connect(t, nil)
		b.Close()
		if p, err := packets.ReadPacket(b.far); err == nil {
			t.Fatalf("the broker got %v", p)
		}
	})
}
