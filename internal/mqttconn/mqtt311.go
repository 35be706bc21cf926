package mqttconn

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"slices"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	level311 = 4
	// window311 is what hosted brokers allow unacknowledged, and MQTT 3.1.1 cannot say.
	window311 = 100
)

// mqtt311 speaks MQTT 3.1.1 on a connection's socket. No other file uses paho's client.
type mqtt311 struct {
	conn    *Conn
	client  mqtt.Client
	connack *mqtt.ConnectToken
}

func newMQTT311(c *Conn, handle func(Message)) *mqtt311 {
	o := &c.options
	options := mqtt.NewClientOptions().
		AddBroker(o.URL).
		SetProtocolVersion(level311).
		SetClientID(o.ClientID).
		SetUsername(o.Username).
		SetPassword(o.Password).
		SetCleanSession(!o.Persistent).
		SetLogger(slog.New(slog.DiscardHandler)). // the default formats every packet, only to drop it
		SetAutoReconnect(false).
		SetAutoAckDisabled(true).
		SetKeepAlive(o.Timing.KeepAlive).
		SetPingTimeout(math.MaxInt64). // the socket judges
		SetCustomOpenConnectionFn(func(u *url.URL, _ mqtt.ClientOptions) (net.Conn, error) {
			return c.socket, c.socket.open(u)
		}).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { c.fail(HangUpError{err}) }).
		SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { handle(messageOf(m)) })
	if w := o.Will; w != nil {
		options.SetBinaryWill(w.Topic, w.Payload, w.QoS, w.Retain)
	}
	return &mqtt311{conn: c, client: mqtt.NewClient(options)}
}

func messageOf(in mqtt.Message) Message {
	m := Message{
		Topic:     in.Topic(),
		Payload:   in.Payload(),
		QoS:       in.Qos(),
		Retain:    in.Retained(),
		ID:        in.MessageID(),
		Duplicate: in.Duplicate(),
		source:    in,
	}
	m.measure()
	return m
}

func (p *mqtt311) connect() answer {
	p.connack = p.client.Connect().(*mqtt.ConnectToken)
	return p.connack
}

func (p *mqtt311) terms() Terms {
	return Terms{
		SessionPresent: p.connack.SessionPresent(),
		Window:         window311,
		MaxQoS:         2,
		Retain:         true,
		Wildcards:      true,
	}
}

func (p *mqtt311) explainRefusal(err error) error {
	switch {
	case errors.Is(err, packets.ErrorRefusedNotAuthorised), errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword):
		return ErrLogin
	case errors.Is(err, packets.ErrorRefusedBadProtocolVersion):
		return ErrLevel
	case errors.Is(err, packets.ErrorRefusedIDRejected):
		return ErrClientID
	case errors.Is(err, packets.ErrorNetworkError):
		return fmt.Errorf("%w before the login was answered: %w", ErrHungUp, p.conn.socket.in.cause(err))
	default:
		return err
	}
}

func (p *mqtt311) publish(topic string, qos byte, retain bool, payload []byte) Pending {
	return Pending{answer: p.client.Publish(topic, qos, retain, payload), roundTrip: qos > 0}
}

// send goes past paho's client, which would choose the packet id.
func (p *mqtt311) send(m Message) Pending {
	out := &packets.PublishPacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Publish, Qos: m.QoS, Retain: m.Retain, Dup: m.Duplicate},
		TopicName:   m.Topic,
		Payload:     m.Payload,
	}
	puback := replyOf()
	if m.QoS > 0 {
		out.MessageID, puback = p.conn.replies.expectForMessage(m.ID)
	}
	if err := out.Write(p.conn.socket); err != nil {
		p.conn.fail(err)
	}
	return Pending{answer: puback, roundTrip: m.QoS > 0}
}

func (p *mqtt311) subscribe(s Subscription, filters []string) Pending {
	wanted := make(map[string]byte, len(filters))
	for _, filter := range filters {
		wanted[filter] = s.QoS
	}
	suback := p.client.SubscribeMultiple(wanted, nil).(*mqtt.SubscribeToken)
	return Pending{answer: suback, roundTrip: true, refused: func() []string {
		granted := func(filter string) bool { return suback.Result()[filter] < firstFailure } // paho sees no error
		return slices.DeleteFunc(slices.Clone(filters), granted)
	}}
}

func (p *mqtt311) unsubscribe(filters []string) Pending {
	return Pending{answer: p.client.Unsubscribe(filters...), roundTrip: true}
}

func (p *mqtt311) disconnect(patience time.Duration) {
	p.client.Disconnect(uint(patience.Milliseconds()))
}
