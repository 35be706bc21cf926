package mqttconn

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/url"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// receiveMaximum is how many messages the broker may leave unacknowledged.
const receiveMaximum = 1024

// mqtt5 speaks MQTT 5 on a connection's socket, in paho.golang's packets. That
// library's client is not used: it chooses packet ids itself, so it could not send a
// stored message again as the same, and it acknowledges on a timer.
type mqtt5 struct {
	conn   *Conn
	handle func(Message)
	agreed Terms // set before connect's answer
}

func (p *mqtt5) terms() Terms { return p.agreed }

// connect answers only a login that succeeds. Any other ends the connection.
func (p *mqtt5) connect() answer {
	connack := &reply{done: make(chan struct{})}
	go func() { p.conn.fail(p.run(connack)) }()
	return connack
}

func (*mqtt5) explainRefusal(err error) error { return err }

func (p *mqtt5) run(connack *reply) error {
	u, err := url.Parse(p.conn.options.URL)
	if err != nil {
		return err
	}
	if err := p.conn.socket.open(u); err != nil {
		return err
	}
	p.write(connectPacket(&p.conn.options))
	in := bufio.NewReader(p.conn.socket)
	if err := p.readConnack(in); err != nil {
		return err
	}
	close(connack.done)
	for {
		packet, err := packets.ReadPacket(in)
		if err == nil {
			err = p.receive(packet)
		}
		if err != nil {
			return HangUpError{err}
		}
	}
}

func connectPacket(o *Options) *packets.Connect {
	connect := &packets.Connect{
		ProtocolName:    "MQTT",
		ProtocolVersion: 5,
		ClientID:        o.ClientID,
		Username:        o.Username,
		UsernameFlag:    o.Username != "",
		Password:        []byte(o.Password),
		PasswordFlag:    o.Password != "",
		KeepAlive:       uint16(o.Timing.KeepAlive / time.Second),
		CleanStart:      !o.Persistent,
		Properties:      &packets.Properties{ReceiveMaximum: new(uint16(receiveMaximum))},
	}
	if o.Persistent {
		connect.Properties.SessionExpiryInterval = new(uint32(math.MaxUint32))
	}
	for key, value := range o.UserProperties {
		connect.Properties.User = append(connect.Properties.User, packets.User{Key: key, Value: value})
	}
	if w := o.Will; w != nil {
		connect.WillFlag = true
		connect.WillTopic, connect.WillMessage = w.Topic, w.Payload
		connect.WillQOS, connect.WillRetain = w.QoS, w.Retain
		connect.WillProperties = &packets.Properties{}
	}
	return connect
}

func (p *mqtt5) readConnack(in *bufio.Reader) error {
	const lengthIn311 = 2
	head, err := in.Peek(2 + lengthIn311)
	switch {
	case err != nil:
		return fmt.Errorf("%w before the login was answered: %w", ErrHungUp, err)
	case head[0]>>4 != packets.CONNACK:
		return errMalformed
	case head[1] == lengthIn311 && head[3] < firstFailure:
		return ErrLevel
	case head[1] == lengthIn311:
		return loginRefusal(Refusal{Code: head[3]})
	}
	packet, err := packets.ReadPacket(in)
	if err != nil {
		return errMalformed
	}
	connack := packet.Content.(*packets.Connack)
	granted := connack.Properties
	if connack.ReasonCode != packets.ConnackSuccess {
		return loginRefusal(Refusal{connack.ReasonCode, granted.ReasonString})
	}
	p.agreed = Terms{
		SessionPresent:  connack.SessionPresent,
		Window:          max(1, int(valueOr(granted.ReceiveMaximum, math.MaxUint16))),
		MaxQoS:          valueOr(granted.MaximumQOS, 2),
		Retain:          valueOr(granted.RetainAvailable, 1) == 1,
		Wildcards:       valueOr(granted.WildcardSubAvailable, 1) == 1,
		SubscriptionIDs: valueOr(granted.SubIDAvailable, 1) == 1,
		maxPacket:       int64(valueOr(granted.MaximumPacketSize, math.MaxUint32)),
	}
	p.conn.socket.demanded.Store(int64(valueOr(granted.ServerKeepAlive, 0)))
	return nil
}

func valueOr[T any](property *T, absent T) T {
	if property == nil {
		return absent
	}
	return *property
}

func loginRefusal(r Refusal) error {
	const levelIn311 = 1
	switch r.Code {
	case packets.ConnackUnsupportedProtocolVersion, levelIn311:
		return ErrLevel
	case packets.ConnackBadUsernameOrPassword, packets.ConnackNotAuthorized:
		return ErrLogin
	case packets.ConnackInvalidClientID:
		return ErrClientID
	case packets.ConnackRetainNotSupported, packets.ConnackQoSNotSupported:
		return ErrWill
	}
	return fmt.Errorf("the broker refused the connection: %w", r)
}

func (p *mqtt5) receive(packet *packets.ControlPacket) error {
	replies := &p.conn.replies
	switch in := packet.Content.(type) {
	case *packets.Publish:
		m, err := p.messageOf(in)
		if err != nil {
			return err
		}
		p.handle(m)
	case *packets.Puback:
		replies.settle(in.PacketID, in.Properties.ReasonString, in.ReasonCode)
	case *packets.Suback:
		replies.settle(in.PacketID, in.Properties.ReasonString, in.Reasons...)
	case *packets.Unsuback:
		replies.settle(in.PacketID, in.Properties.ReasonString, in.Reasons...)
	case *packets.Pubrel:
		p.acknowledge(packets.PUBCOMP, in.PacketID)
	case *packets.Disconnect:
		return Refusal{in.ReasonCode, in.Properties.ReasonString}
	}
	return nil
}

func (p *mqtt5) messageOf(in *packets.Publish) (m Message, err error) {
	properties := in.Properties
	m = Message{
		Topic:          in.Topic,
		Payload:        in.Payload,
		QoS:            in.QoS,
		Retain:         in.Retain,
		ID:             in.PacketID,
		Duplicate:      in.Duplicate,
		SubscriptionID: valueOr(properties.SubscriptionIdentifier, 0),
		source:         acknowledgement{p, in.QoS, in.PacketID},
	}
	m.measure()
	if expiry := properties.MessageExpiry; expiry != nil {
		m.Expiry = max(1, *expiry)
	}
	properties.MessageExpiry = nil
	properties.SubscriptionIdentifier = nil
	properties.TopicAlias = nil
	m.Properties, err = properties.Pack(packets.PUBLISH)
	return m, err
}

// An acknowledgement is what a message that has arrived is owed.
type acknowledgement struct {
	protocol *mqtt5
	qos      byte
	id       uint16
}

func (a acknowledgement) Ack() {
	switch a.qos {
	case 1:
		a.protocol.acknowledge(packets.PUBACK, a.id)
	case 2:
		a.protocol.acknowledge(packets.PUBREC, a.id)
	}
}

// acknowledge writes the short form, which means success.
func (p *mqtt5) acknowledge(kind byte, id uint16) {
	p.conn.socket.out.add(binary.BigEndian.AppendUint16([]byte{kind << 4, 2}, id))
}

// write ends the connection for a packet that MQTT cannot express.
func (p *mqtt5) write(packet io.WriterTo) {
	var encoded bytes.Buffer
	if _, err := packet.WriteTo(&encoded); err != nil {
		p.conn.fail(err)
		return
	}
	p.conn.socket.out.add(encoded.Bytes())
}

func (p *mqtt5) publish(topic string, qos byte, retain bool, payload []byte) Pending {
	return p.send(Message{Topic: topic, QoS: qos, Retain: retain, Payload: payload})
}

func (p *mqtt5) send(m Message) Pending {
	out := &packets.Publish{
		Topic:      m.Topic,
		Payload:    m.Payload,
		QoS:        m.QoS,
		Retain:     m.Retain,
		Duplicate:  m.Duplicate,
		Properties: &packets.Properties{},
	}
	list := append(binary.AppendUvarint(nil, uint64(len(m.Properties))), m.Properties...)
	if err := out.Properties.Unpack(bytes.NewBuffer(list), packets.PUBLISH); err != nil {
		return unsent(packets.DisconnectMalformedPacket)
	}
	if m.Expiry > 0 {
		out.Properties.MessageExpiry = &m.Expiry
	}
	if size, err := out.WriteTo(io.Discard); err != nil || size > p.agreed.maxPacket {
		return unsent(packets.DisconnectPacketTooLarge)
	}
	if m.QoS == 0 {
		p.write(out)
		return Pending{answer: replyOf()}
	}
	id, puback := p.conn.replies.expectForMessage(m.ID)
	out.PacketID = id
	p.write(out)
	return Pending{answer: puback, roundTrip: true}
}

// unsent is the answer to a message that the broker would refuse.
func unsent(code byte) Pending { return Pending{answer: replyOf(code)} }

func (p *mqtt5) subscribe(s Subscription, filters []string) Pending {
	id, suback := p.conn.replies.expectForFilters()
	out := &packets.Subscribe{PacketID: id, Properties: &packets.Properties{}}
	if s.ID != 0 {
		out.Properties.SubscriptionIdentifier = &s.ID
	}
	options := packets.SubOptions{QoS: s.QoS, NoLocal: s.NoLocal, RetainAsPublished: s.RetainAsPublished}
	if s.NoReplay {
		options.RetainHandling = packets.RetainDoNotSend
	}
	for _, options.Topic = range filters {
		out.Subscriptions = append(out.Subscriptions, options)
	}
	p.write(out)
	return Pending{answer: suback, roundTrip: true, refused: func() (refused []string) {
		for i, filter := range filters {
			if i >= len(suback.codes) || suback.codes[i] >= firstFailure {
				refused = append(refused, filter)
			}
		}
		return refused
	}}
}

func (p *mqtt5) unsubscribe(filters []string) Pending {
	id, unsuback := p.conn.replies.expectForFilters()
	p.write(&packets.Unsubscribe{PacketID: id, Topics: filters, Properties: &packets.Properties{}})
	return Pending{answer: unsuback, roundTrip: true}
}

func (p *mqtt5) disconnect(time.Duration) {
	p.write(&packets.Disconnect{Properties: &packets.Properties{}})
	p.conn.socket.out.close()
}
