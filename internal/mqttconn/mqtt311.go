package mqttconn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

// The protocol levels of MQTT 3.1.1.
const (
	plainLevel  = 4
	bridgeLevel = 0x84
)

// mqtt311 speaks MQTT 3.1.1 on a connection's socket. No other file uses paho's client.
type mqtt311 struct{ client mqtt.Client }

func newMQTT311(c *Conn, handle func(Message)) mqtt311 {
	o := &c.options
	options := mqtt.NewClientOptions().
		AddBroker(o.URL).
		SetProtocolVersion(plainLevel).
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
	if o.AsBridge {
		options.SetProtocolVersion(bridgeLevel)
	}
	if w := o.Will; w != nil {
		options.SetBinaryWill(w.Topic, w.Payload, w.QoS, w.Retain)
	}
	return mqtt311{mqtt.NewClient(options)}
}

// messageOf also undoes what [skipPayload] did to get a message through paho.
func messageOf(in mqtt.Message) Message {
	m := Message{
		Payload:   in.Payload(),
		QoS:       in.Qos(),
		Retain:    in.Retained(),
		ID:        in.MessageID(),
		Duplicate: in.Duplicate(),
		source:    in,
	}
	m.Topic, m.Skipped = strings.CutPrefix(in.Topic(), oversize)
	m.size = 2 + len(in.Topic()) + 2*int(min(m.QoS, 1)) + len(m.Payload)
	if m.Skipped && len(m.Payload) == 4 {
		m.size = int(binary.BigEndian.Uint32(m.Payload))
		m.Payload = nil
	}
	return m
}

func (p mqtt311) connect() answer { return p.client.Connect() }

// explainRefusal turns the error of connect's answer into one of this package's.
func (mqtt311) explainRefusal(err error, s *socket) error {
	switch {
	case errors.Is(err, packets.ErrorRefusedNotAuthorised), errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword):
		return ErrLogin
	case errors.Is(err, packets.ErrorRefusedBadProtocolVersion):
		return ErrLevel
	case errors.Is(err, packets.ErrorNetworkError):
		return fmt.Errorf("%w before the login was answered: %w", ErrHungUp, s.in.cause(err))
	default:
		return err
	}
}

func (p mqtt311) publish(topic string, qos byte, retain bool, payload []byte) Pending {
	return Pending{answer: p.client.Publish(topic, qos, retain, payload)}
}

func (p mqtt311) subscribe(qos byte, filters []string) Pending {
	wanted := make(map[string]byte, len(filters))
	for _, filter := range filters {
		wanted[filter] = qos
	}
	suback := p.client.SubscribeMultiple(wanted, nil).(*mqtt.SubscribeToken)
	return Pending{answer: suback, refused: func() []string {
		const failure = 0x80 // which paho does not count as an error
		granted := func(filter string) bool { return suback.Result()[filter] < failure }
		return slices.DeleteFunc(slices.Clone(filters), granted)
	}}
}

func (p mqtt311) unsubscribe(filters []string) Pending {
	return Pending{answer: p.client.Unsubscribe(filters...)}
}

func (p mqtt311) disconnect(patience time.Duration) {
	p.client.Disconnect(uint(patience.Milliseconds()))
}
