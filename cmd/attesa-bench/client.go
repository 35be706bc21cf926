package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strconv"
)

// A client speaks one server's protocol on one connection. What it is told to
// send is queued on its socket. No method allocates once the queue has grown.
type client interface {
	// arm starts a wait for one value of a class, in the protocol's cheapest
	// way. A confirmation follows.
	arm(class)
	// armTree is arm for a class and all below it, as every wait on Attesa is.
	armTree(class)
	// subscribe asks for every value of a class. A confirmation follows.
	subscribe(class)
	publish(class, value)
	next() (event, error)
}

// A protocol logs in on a socket. Values will travel at qos.
type protocol func(s *socket, name string, qos byte) (client, error)

// An event confirms the oldest unconfirmed request, or delivers a value.
type event struct {
	confirms bool
	number   int    // of the class that the value came for
	value    []byte // valid until the next event
}

// check refuses any event but the delivery of a value for a class.
func (e event) check(c class, want value) error {
	if e.confirms {
		return fmt.Errorf("wrong answer: %s was due, and a confirmation came", c)
	}
	if e.number != c.number || !bytes.Equal(e.value, want[:]) {
		return fmt.Errorf("wrong value: %q was due for %s, and %q came for %s",
			string(want[:]), c, e.value, class{c.group, e.number})
	}
	return nil
}

// A class is bench.GROUP.NUMBER.
type class struct{ group, number int }

func (c class) append(out []byte, separator byte) []byte {
	out = append(appendInt(append(append(out, "bench"...), separator), c.group), separator)
	return appendInt(out, c.number)
}

func (c class) String() string { return string(c.append(nil, '.')) }

// A value is what a message carries. No two classes have the same.
type value [25]byte

func (c class) value() value {
	v := value([]byte("value-000000-000000000000"))
	for i, n := 11, c.group; n > 0; i, n = i-1, n/10 {
		v[i] += byte(n % 10)
	}
	for i, n := 24, c.number; n > 0; i, n = i-1, n/10 {
		v[i] += byte(n % 10)
	}
	return v
}

func appendInt(out []byte, n int) []byte { return strconv.AppendInt(out, int64(n), 10) }

// digits reads a decimal number, or gives -1.
func digits(text []byte) int {
	n, err := strconv.Atoi(string(text))
	if err != nil {
		return -1
	}
	return n
}

// afterLast returns what follows the last separator.
func afterLast(text []byte, separator byte) []byte {
	return text[bytes.LastIndexByte(text, separator)+1:]
}

// A socket batches writes: all that is queued while its input is worked
// through leaves in one system call.
type socket struct {
	conn net.Conn
	in   *bufio.Reader
	out  []byte
	// sends are the sockets to flush whenever the input runs dry: at first
	// only this one.
	sends []*socket
}

func newSocket(conn net.Conn) *socket {
	s := &socket{conn: conn}
	s.in, s.sends = bufio.NewReaderSize(s, 32<<10), []*socket{s}
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	for _, other := range s.sends {
		if err := other.flush(); err != nil {
			return 0, err
		}
	}
	return s.conn.Read(p)
}

func (s *socket) flush() error {
	if len(s.out) == 0 {
		return nil
	}
	_, err := s.conn.Write(s.out)
	s.out = s.out[:0]
	return err
}

// take returns the next n bytes, which are valid until the next read.
func (s *socket) take(n int) ([]byte, error) {
	taken, err := s.in.Peek(n)
	if err == nil {
		_, err = s.in.Discard(n)
	}
	return taken, err
}
