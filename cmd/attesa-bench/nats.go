package main

import (
	"bytes"
	"fmt"
)

// A natsClient waits in NATS's own protocol: SUB, UNSUB after one message, and
// a PING whose PONG confirms both. A subscription's id is its class's number.
type natsClient struct{ *socket }

func connectNATS(s *socket, _ string, _ byte) (client, error) {
	c := natsClient{s}
	c.out = append(c.out, "CONNECT {\"verbose\":false,\"pedantic\":false}\r\nPING\r\n"...)
	_, err := c.next()
	return c, err
}

func (c natsClient) arm(k class) {
	c.sub(k)
	c.out = append(appendInt(append(c.out, "UNSUB "...), k.number), " 1\r\nPING\r\n"...)
}

// armTree lets NATS off lightly: a tree would take two subscriptions.
func (c natsClient) armTree(k class) { c.arm(k) }

func (c natsClient) subscribe(k class) {
	c.sub(k)
	c.out = append(c.out, "PING\r\n"...)
}

func (c natsClient) sub(k class) {
	c.out = append(k.append(append(c.out, "SUB "...), '.'), ' ')
	c.out = append(appendInt(c.out, k.number), "\r\n"...)
}

func (c natsClient) publish(k class, v value) {
	c.out = append(k.append(append(c.out, "PUB "...), '.'), ' ')
	c.out = append(append(append(appendInt(c.out, len(v)), "\r\n"...), v[:]...), "\r\n"...)
}

func (c natsClient) next() (event, error) {
	for {
		line, err := c.in.ReadSlice('\n')
		if err != nil {
			return event{}, err
		}
		line = bytes.TrimSuffix(line, []byte("\r\n"))
		switch {
		case bytes.HasPrefix(line, []byte("MSG ")):
			return c.message(line)
		case string(line) == "PONG":
			return event{confirms: true}, nil
		case string(line) == "PING": // answered past the queue, which another goroutine may own
			if _, err := c.conn.Write([]byte("PONG\r\n")); err != nil {
				return event{}, err
			}
		case !bytes.HasPrefix(line, []byte("INFO ")):
			return event{}, fmt.Errorf("unexpected line %q", line)
		}
	}
}

// message reads the payload that follows "MSG SUBJECT ID SIZE".
func (c natsClient) message(line []byte) (event, error) {
	last := afterLast(line, ' ')
	id, size := digits(afterLast(line[:len(line)-len(last)-1], ' ')), digits(last)
	if size < 0 {
		return event{}, fmt.Errorf("unexpected line %q", line)
	}
	payload, err := c.take(size + len("\r\n"))
	if err != nil {
		return event{}, err
	}
	return event{number: id, value: payload[:size]}, nil
}
