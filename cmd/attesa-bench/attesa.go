package main

import (
	"bytes"
	"fmt"
)

// An attesaClient waits by a QoS 1 request, its PUBACK, and the reply.
type attesaClient struct {
	*mqttClient
	replyTo string
	request []byte // scratch; nil until the first wait
}

func connectAttesa(s *socket, name string, qos byte) (client, error) {
	c, err := logIn(s, name, qos)
	return &attesaClient{mqttClient: c, replyTo: "attesa/reply/" + name}, err
}

func (c *attesaClient) arm(k class) {
	if c.request == nil {
		c.subscribeTo([]byte(c.replyTo))
	}
	r := appendInt(append(c.request[:0], `{"id":"`...), k.number)
	r = k.append(append(r, `","message_class":"`...), '.')
	c.request = append(append(append(r, `","reply_to":"`...), c.replyTo...), `"}`...)
	c.send([]byte("attesa/wait"), c.request, 1)
}

func (c *attesaClient) armTree(k class) { c.arm(k) }

func (c *attesaClient) next() (event, error) {
	if c.subscribed {
		return c.mqttClient.next()
	}
	for {
		p, err := c.read()
		switch {
		case err != nil:
			return event{}, err
		case p.kind == mqttPuback:
			return event{confirms: true}, nil
		case p.kind == mqttPublish:
			if !bytes.Contains(p.body, []byte(`"status":"matched"`)) {
				return event{}, fmt.Errorf("a wait ended with %#q", p.body)
			}
			return event{
				number: digits(between(p.body, `"id":"`, `"`)),
				value:  between(p.body, `"value":["`, `"]`),
			}, nil
		}
	}
}

// between is enough to read a reply, since nothing in these needs an escape.
func between(text []byte, before, after string) []byte {
	_, text, _ = bytes.Cut(text, []byte(before))
	text, _, _ = bytes.Cut(text, []byte(after))
	return text
}
