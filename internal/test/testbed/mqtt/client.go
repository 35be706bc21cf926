// Package mqtt is a raw MQTT 3.1.1 and 5 client for tests, against any broker.
//
// It has no goroutine and reads only when asked, so a test decides how slow a
// reader it is. Methods fail the test on an error or after [Patience]; those
// named Try return the error. A Client is not safe for concurrent use.
package mqtt

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"
)

// Patience turns a hang into a failure.
const Patience = time.Minute

// Versions are the protocol levels of MQTT 3.1.1 and 5.
var Versions = []byte{4, 5}

// Options are what CONNECT says.
type Options struct {
	Version    byte // 4 unless 5
	ClientID   string
	Username   string
	Password   string
	Persistent bool // resumes a session and, on MQTT 5, keeps it an hour unless Properties differ
	Keepalive  uint16
	Will       *Message
	Properties Properties
	ManualAck  bool // Next leaves acknowledging to Ack
}

// Packet returns the CONNECT.
func (o Options) Packet() Packet {
	version := cmp.Or(o.Version, 4)
	flags := bit(o.Username != "")<<7 | bit(o.Password != "")<<6 | bit(!o.Persistent)<<1
	var properties, will, login []byte
	if version == 5 {
		ps := Properties{}
		if o.Persistent {
			ps[SessionExpiry] = Uint32(3600)
		}
		for id, value := range o.Properties {
			ps[id] = value
		}
		properties = ps.encode()
	}
	if w := o.Will; w != nil {
		flags |= bit(w.Retain)<<5 | w.QoS<<3 | 4
		if version == 5 {
			will = w.Properties.encode()
		}
		will = slices.Concat(will, String(w.Topic), String(w.Payload))
	}
	for _, text := range []string{o.Username, o.Password} {
		if text != "" {
			login = append(login, String(text)...)
		}
	}
	return Packet{
		Connect,
		0,
		slices.Concat(String("MQTT"), []byte{version, flags}, Uint16(o.Keepalive),
			properties, String(o.ClientID), will, login),
	}
}

// A Refusal is a CONNACK's return or reason code, other than success.
type Refusal byte

func (r Refusal) Error() string { return fmt.Sprintf("connection refused with code %#02x", byte(r)) }

// A Client is one connection. It is closed when its test ends.
type Client struct {
	net.Conn
	Version        byte
	SessionPresent bool
	Connack        Properties

	t         testing.TB
	in        *bufio.Reader
	manualAck bool
	lastID    uint16
	early     []Message // arrived while something else was awaited
}

// Dial connects to a TCP address.
func Dial(t testing.TB, address string, o Options) *Client {
	t.Helper()
	c, err := TryDial(t, address, o)
	if err != nil {
		t.Fatalf("connecting to %s: %v", address, err)
	}
	return c
}

// TryDial is Dial. Its error may be a [Refusal].
func TryDial(t testing.TB, address string, o Options) (*Client, error) {
	conn, err := net.DialTimeout("tcp", address, Patience)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { conn.Close() })
	return Over(t, conn, o)
}

// Over speaks MQTT on a connection that the caller made, and will close.
func Over(t testing.TB, conn net.Conn, o Options) (*Client, error) {
	c := &Client{Conn: conn, Version: cmp.Or(o.Version, 4), t: t, in: bufio.NewReader(conn), manualAck: o.ManualAck}
	if err := c.TrySend(o.Packet()); err != nil {
		return nil, err
	}
	switch p, err := c.TryRead(); {
	case err != nil:
		return nil, err
	case p.Type != Connack:
		return nil, fmt.Errorf("a packet of type %d came before CONNACK", p.Type)
	case p.Body[1] != 0:
		return nil, Refusal(p.Body[1])
	default:
		c.SessionPresent = p.Body[0] == 1
		c.Connack, _ = cutProperties(p.Body[2:])
		return c, nil
	}
}

func (c *Client) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// TrySend writes packets in one piece.
func (c *Client) TrySend(packets ...Packet) error {
	var all []byte
	for _, p := range packets {
		all = append(all, p.Bytes()...)
	}
	_ = c.SetWriteDeadline(time.Now().Add(Patience)) // Write reports a closed connection
	_, err := c.Write(all)
	return err
}

// Send writes packets in one piece, and awaits nothing.
func (c *Client) Send(packets ...Packet) { c.t.Helper(); c.check(c.TrySend(packets...)) }

// TryRead returns the next packet on the wire, whatever it is.
func (c *Client) TryRead() (Packet, error) {
	if c.in.Buffered() == 0 {
		_ = c.SetReadDeadline(time.Now().Add(Patience)) // Read reports a closed connection
	}
	return readPacket(c.in)
}

// await reads up to a packet of one type, and keeps messages for Next.
func (c *Client) await(kind byte) (Packet, error) {
	for {
		p, err := c.TryRead()
		switch {
		case err != nil || p.Type == kind:
			return p, err
		case p.Type == Publish:
			c.early = append(c.early, decodeMessage(p, c.Version))
		case p.Type == Pubrel:
			if err := c.TrySend(Packet{Pubcomp, 0, p.Body[:2]}); err != nil {
				return p, err
			}
		case p.Type == Disconnect:
			return p, fmt.Errorf("the broker sent DISCONNECT %q", p.Body)
		}
	}
}

// Await returns the next packet of one type. Other acknowledgements are skipped.
func (c *Client) Await(kind byte) Packet {
	c.t.Helper()
	p, err := c.await(kind)
	c.check(err)
	return p
}

// Packet encodes a message, with a fresh id if it needs one.
func (c *Client) Packet(m Message) Packet {
	if m.ID == 0 {
		m.ID = c.nextID()
	}
	return m.Packet(c.Version)
}

func (c *Client) nextID() uint16 {
	c.lastID = c.lastID%65535 + 1
	return c.lastID
}

// TryPublish sends a message and, above QoS 0, completes its exchange.
func (c *Client) TryPublish(m Message) (Ack, error) {
	m.ID = cmp.Or(m.ID, c.nextID())
	err := c.TrySend(m.Packet(c.Version))
	var ack Ack
	for err == nil && m.QoS > 0 && ack.ID != m.ID {
		var p Packet
		p, err = c.await(Puback + m.QoS - 1)
		if err == nil {
			ack = decodeAck(p)
		}
	}
	if err == nil && m.QoS == 2 && ack.Code < 0x80 {
		if err = c.TrySend(Packet{Pubrel, 2, Uint16(m.ID)}); err == nil {
			_, err = c.await(Pubcomp)
		}
	}
	return ack, err
}

// PublishMessage is TryPublish.
func (c *Client) PublishMessage(m Message) Ack {
	c.t.Helper()
	ack, err := c.TryPublish(m)
	c.check(err)
	return ack
}

// Publish sends at QoS 1, and requires a PUBACK that reports success.
func (c *Client) Publish(topic, payload string) {
	c.t.Helper()
	if ack := c.PublishMessage(Message{Topic: topic, Payload: payload, QoS: 1}); ack.Code >= 0x80 {
		c.t.Fatalf("publish on %s: code %#02x %s", topic, ack.Code, ack.Properties.Text(ReasonString))
	}
}

// SubscribeWith returns the SUBACK's code. The low bits of options are the QoS.
func (c *Client) SubscribeWith(filter string, options byte, ps Properties) byte {
	c.t.Helper()
	c.Send(Packet{Subscribe, 2, slices.Concat(Uint16(c.nextID()), c.properties(ps), String(filter), []byte{options})})
	body := c.Await(Suback).Body
	return body[len(body)-1]
}

// Subscribe requires that the subscription is granted.
func (c *Client) Subscribe(filter string, qos byte) {
	c.t.Helper()
	if code := c.SubscribeWith(filter, qos, nil); code >= 0x80 {
		c.t.Fatalf("subscribe to %s: code %#02x", filter, code)
	}
}

// Unsubscribe returns the UNSUBACK.
func (c *Client) Unsubscribe(filter string) Packet {
	c.t.Helper()
	c.Send(Packet{Unsubscribe, 2, slices.Concat(Uint16(c.nextID()), c.properties(nil), String(filter))})
	return c.Await(Unsuback)
}

func (c *Client) properties(ps Properties) []byte {
	if c.Version < 5 {
		return nil
	}
	return ps.encode()
}

// TryNext returns the next message, and acknowledges it.
func (c *Client) TryNext() (m Message, err error) {
	if len(c.early) > 0 {
		m, c.early = c.early[0], c.early[1:]
	} else if p, err := c.await(Publish); err != nil {
		return m, err
	} else {
		m = decodeMessage(p, c.Version)
	}
	if !c.manualAck {
		c.Ack(m)
	}
	return m, nil
}

// Next is TryNext.
func (c *Client) Next() Message {
	c.t.Helper()
	m, err := c.TryNext()
	c.check(err)
	return m
}

// Ack sends the PUBACK or PUBREC that a message asks for.
func (c *Client) Ack(m Message) {
	if m.QoS > 0 {
		_ = c.TrySend(Packet{Puback + m.QoS - 1, 0, Uint16(m.ID)}) // what has arrived can still be read
	}
}

// Sync makes a round trip, and returns how many messages came before its end
// that Next has yet to return.
func (c *Client) Sync() int {
	c.t.Helper()
	c.Send(Packet{Type: Pingreq})
	c.Await(Pingresp)
	return len(c.early)
}

// ExpectNothing requires that a round trip brings no message. On the embedded
// broker, that covers whatever an acknowledged publish has caused.
func (c *Client) ExpectNothing() {
	c.t.Helper()
	if c.Sync() > 0 {
		c.t.Fatalf("got %.200q on %s, want nothing", c.early[0].Payload, c.early[0].Topic)
	}
}

// ExpectClosed reads until the broker closes the connection. It returns the
// reason code of its DISCONNECT, or 0 if there was none.
func (c *Client) ExpectClosed() (code byte) {
	c.t.Helper()
	for {
		p, err := c.TryRead()
		if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // as net returns it
			c.t.Fatal("the connection stayed open")
		} else if err != nil {
			return code
		} else if p.Type == Disconnect && len(p.Body) > 0 {
			code = p.Body[0]
		}
	}
}

// Disconnect leaves politely, and returns once the broker has closed its end.
func (c *Client) Disconnect() {
	c.t.Helper()
	c.Send(Packet{Type: Disconnect})
	c.ExpectClosed()
	c.Close()
}
