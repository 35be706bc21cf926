package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A sessionConn is one connection to a persistent MQTT session. It uses paho's
// packets without paho's client, because an acknowledgement must have left the
// process when ack returns: otherwise a crash would repeat more than one match.
type sessionConn struct {
	*settings
	socket  net.Conn
	reader  *bufio.Reader
	writing sync.Mutex
	resumed bool // the broker had the session

	ctx    context.Context // ends with the connection
	end    context.CancelCauseFunc
	closed chan struct{}

	inbox *queue.Queue[*packets.PublishPacket] // by their bytes
}

// dialSession connects as clientID. With forget, the broker deletes the session.
func (c *Client) dialSession(ctx context.Context, clientID string, forget bool) (*sessionConn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.ConnectTimeout,
		fmt.Errorf("%w at %s: it did not answer in time", ErrNoBroker, c.url))
	defer cancel()
	socket, err := mqttconn.Dial(ctx, c.url, c.TLS, c.ConnectTimeout)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrNoBroker, c.url, err)
	}
	s := &sessionConn{
		settings: &c.settings, socket: socket,
		closed: make(chan struct{}), inbox: queue.New[*packets.PublishPacket](c.backlog),
	}
	s.reader = bufio.NewReader(impatientReader{socket, c.keepAlive + c.ack})
	s.ctx, s.end = context.WithCancelCause(c.ctx)

	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err = s.logIn(clientID, forget)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err == nil && !c.spawn(s.run) {
		err = ErrClosed
	}
	if err != nil {
		s.end(err)
		_ = socket.Close()
		return nil, err
	}
	return s, nil
}

// An impatientReader fails when no byte comes for its limit.
type impatientReader struct {
	net.Conn
	limit time.Duration
}

func (r impatientReader) Read(p []byte) (int, error) {
	_ = r.SetReadDeadline(time.Now().Add(r.limit)) // it fails only once Read does
	return r.Conn.Read(p)
}

func (s *sessionConn) logIn(clientID string, forget bool) error {
	err := s.write(&packets.ConnectPacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Connect}, ProtocolName: "MQTT", ProtocolVersion: 4,
		ClientIdentifier: clientID, CleanSession: forget, Keepalive: uint16(s.keepAlive.Seconds()),
		UsernameFlag: s.Username != "", Username: s.Username,
		PasswordFlag: s.Username != "" && s.Password != "", Password: []byte(s.Password),
	})
	if err != nil {
		return err
	}
	packet, err := packets.ReadPacket(s.reader)
	connack, ok := packet.(*packets.ConnackPacket)
	switch {
	case !ok:
		return s.lose(err)
	case connack.ReturnCode == packets.ErrRefusedServerUnavailable:
		return reject(wire.Limit, "%s has no room for the session; its log names the limit", s.url)
	case connack.ReturnCode != packets.Accepted:
		return reject(wire.NotAuthorized, "%s refused the session: %v", s.url, packets.ConnErrors[connack.ReturnCode])
	}
	s.resumed = connack.SessionPresent
	return nil
}

// run keeps the connection alive until it ends, and then takes leave. The broker
// hangs up only when it has read all that came before the DISCONNECT.
func (s *sessionConn) run() {
	defer close(s.closed)
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		_ = s.lose(s.read())
	}()
	for pause(s.ctx, s.keepAlive/2) {
		_ = s.write(packets.NewControlPacket(packets.Pingreq)) // a failure ends the connection
	}
	cutOff := time.AfterFunc(s.farewell, func() { _ = s.socket.Close() })
	defer cutOff.Stop()
	_ = s.write(packets.NewControlPacket(packets.Disconnect))
	<-hungUp
	_ = s.socket.Close()
}

// read fills the inbox ahead of its reader, so that a hang-up is seen at once.
func (s *sessionConn) read() error {
	for {
		packet, err := packets.ReadPacket(s.reader)
		if err != nil {
			return err
		}
		switch p := packet.(type) {
		case *packets.PublishPacket:
			if s.ctx.Err() == nil { // otherwise the broker still has it
				s.inbox.Add(s.ctx, p, len(p.Payload))
			}
		case *packets.SubackPacket:
			if len(p.ReturnCodes) != 1 || p.ReturnCodes[0] != 1 {
				return errors.New("the broker refused the subscription")
			}
		}
	}
}

// next returns the next publish. Once the connection has ended it returns none,
// since what cannot be acknowledged will go to the session's next reader.
func (s *sessionConn) next(ctx context.Context) (*packets.PublishPacket, error) {
	ctx, release := within(ctx, s.ctx)
	defer release()
	if p, ok := s.inbox.Take(ctx); ok {
		return p, context.Cause(s.ctx)
	}
	return nil, context.Cause(ctx)
}

func (s *sessionConn) acknowledge(p *packets.PublishPacket) error {
	if p.Qos == 0 {
		return nil
	}
	return s.write(&packets.PubackPacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Puback},
		MessageID:   p.MessageID,
	})
}

func (s *sessionConn) subscribe(topic string) error {
	return s.write(&packets.SubscribePacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Subscribe, Qos: 1},
		MessageID:   1,
		Topics:      []string{topic},
		Qoss:        []byte{1},
	})
}

// publish sends at QoS 0, for a request whose answer is its acknowledgement.
func (s *sessionConn) publish(topic string, payload []byte) error {
	return s.write(&packets.PublishPacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Publish},
		TopicName:   topic,
		Payload:     payload,
	})
}

func (s *sessionConn) write(p packets.ControlPacket) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.socket.SetWriteDeadline(time.Now().Add(s.ack)) // it fails only once Write does
	if err := p.Write(s.socket); err != nil {
		return s.lose(err)
	}
	return nil
}

// lose ends the connection, and returns the first reason given for that.
func (s *sessionConn) lose(reason error) error {
	s.end(interrupted("the connection to %s was lost (%v), or another process took over the session", s.url, reason))
	return context.Cause(s.ctx)
}

func (s *sessionConn) close() {
	s.end(ErrClosed)
	<-s.closed
}
