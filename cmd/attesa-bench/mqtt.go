package main

import (
	"encoding/binary"
	"fmt"
	"math"
)

// The first bytes of MQTT 3.1.1's packets.
const (
	mqttConnect     = 0x10
	mqttConnack     = 0x20
	mqttPublish     = 0x30 // plus twice the QoS
	mqttPuback      = 0x40
	mqttSubscribe   = 0x82
	mqttSuback      = 0x90
	mqttUnsubscribe = 0xA2
	mqttUnsuback    = 0xB0
)

// An mqttClient waits as on any broker: SUBSCRIBE, SUBACK, the message, UNSUBSCRIBE.
type mqttClient struct {
	*socket
	qos        byte
	lastID     uint16
	subscribed bool   // for good, not for a wait
	topic      []byte // scratch
}

func connectMQTT(s *socket, name string, qos byte) (client, error) {
	return logIn(s, name, qos)
}

func logIn(s *socket, name string, qos byte) (*mqttClient, error) {
	const header = "\x00\x04MQTT\x04\x02\x00\x00" // a clean session, no keep-alive
	c := &mqttClient{socket: s, qos: qos}
	c.begin(mqttConnect, len(header)+2+len(name))
	c.out = append(c.out, header...)
	c.text([]byte(name))
	p, err := c.read()
	if err == nil && (p.kind != mqttConnack || string(p.body) != "\x00\x00") {
		err = fmt.Errorf("the login was refused (packet %#x, % x); the server must be open", p.kind, p.body)
	}
	return c, err
}

func (c *mqttClient) arm(k class) { c.subscribeTo(c.topicOf(k)) }

func (c *mqttClient) armTree(k class) { c.subscribeTo(append(c.topicOf(k), "/#"...)) }

func (c *mqttClient) subscribe(k class) {
	c.subscribed = true
	c.subscribeTo(c.topicOf(k))
}

func (c *mqttClient) publish(k class, v value) { c.send(c.topicOf(k), v[:], c.qos) }

func (c *mqttClient) next() (event, error) {
	for {
		p, err := c.read()
		switch {
		case err != nil:
			return event{}, err
		case p.kind == mqttSuback:
			return event{confirms: true}, nil
		case p.kind == mqttPublish:
			if !c.subscribed {
				c.begin(mqttUnsubscribe, 4+len(p.topic))
				c.id()
				c.text(p.topic)
			}
			return event{number: digits(afterLast(p.topic, '/')), value: p.body}, nil
		}
	}
}

func (c *mqttClient) topicOf(k class) []byte {
	c.topic = k.append(c.topic[:0], '/')
	return c.topic
}

func (c *mqttClient) subscribeTo(topic []byte) {
	c.begin(mqttSubscribe, 5+len(topic))
	c.id()
	c.text(topic)
	c.out = append(c.out, c.qos)
}

func (c *mqttClient) send(topic, payload []byte, qos byte) {
	c.begin(mqttPublish|qos<<1, 2+len(topic)+2*int(qos)+len(payload))
	c.text(topic)
	if qos > 0 {
		c.id()
	}
	c.out = append(c.out, payload...)
}

func (c *mqttClient) begin(first byte, length int) {
	c.out = binary.AppendUvarint(append(c.out, first), uint64(length))
}

func (c *mqttClient) text(text []byte) {
	c.out = append(binary.BigEndian.AppendUint16(c.out, uint16(len(text))), text...)
}

func (c *mqttClient) id() {
	c.lastID = c.lastID%math.MaxUint16 + 1
	c.out = binary.BigEndian.AppendUint16(c.out, c.lastID)
}

// A packet is valid until the next read. A PUBLISH's body is its payload.
type packet struct {
	kind        byte
	topic, body []byte
}

// read acknowledges a PUBLISH, and refuses any packet that lowers the QoS.
func (c *mqttClient) read() (packet, error) {
	first, err := c.in.ReadByte()
	if err != nil {
		return packet{}, err
	}
	length, err := binary.ReadUvarint(c.in)
	if err != nil {
		return packet{}, err
	}
	body, err := c.take(int(length))
	if err != nil {
		return packet{}, err
	}
	switch {
	case first == mqttConnack, first == mqttPuback, first == mqttUnsuback,
		first == mqttSuback && len(body) == 3 && body[2] == c.qos:
		return packet{kind: first, body: body}, nil
	case first == mqttPublish|c.qos<<1 && len(body) >= 2:
		end := 2 + int(binary.BigEndian.Uint16(body))
		if payload := end + 2*int(c.qos); payload <= len(body) {
			if c.qos > 0 {
				c.out = append(c.out, mqttPuback, 2, body[end], body[end+1])
			}
			return packet{mqttPublish, body[2:end], body[payload:]}, nil
		}
	}
	return packet{}, fmt.Errorf("unexpected packet %#x at QoS %d: %q", first, c.qos, body)
}
