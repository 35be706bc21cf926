package mosquittodb

// This file reads versions 5 and 6 of mosquitto.db: a header, and then chunks
// that each have a type, a length and a body.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/saved"
)

const magic = "\x00\xb5\x00mosquitto db"

// The types of chunk.
const (
	chunkConfiguration = 1 + iota
	chunkMessage
	chunkEntry
	chunkRetained
	chunkSubscription
	chunkClient
)

// A database is a whole file. Its payloads share the file's memory.
type database struct {
	version   uint32
	cleanStop bool
	messages  map[messageID]*message
	retained  []messageID
	clients   []*client
	byID      map[string]*client
}

// A messageID rises with each message, if a little-endian machine wrote it.
type messageID uint64

type message struct {
	publisher  string // its client id
	topic      string
	payload    []byte
	properties []byte // of MQTT 5, after their length; empty for none
	expires    time.Time
	qos        byte
	retain     bool
}

type client struct {
	id            string
	user          string // as the file has it, which before Mosquitto 2.0.16 may be any bytes
	mayLackUser   bool   // user may be left over from an earlier client
	port          uint16
	expires       time.Time // zero if it was connected, or never expires
	interval      uint32    // in seconds
	subscriptions map[string]saved.Subscription
	entries       []entry // in the order of delivery
}

// An entry is a message on its way to a client, or from it.
type entry struct {
	message         messageID
	packet          uint16
	qos             byte
	stage           stage
	retain          bool
	subscriptionIDs []byte // as properties
}

// A stage is what is left to do for an entry.
type stage uint8

const (
	finished   stage = iota // or the client's to send again
	unsent                  // to the client
	sent                    // to the client, which has not acknowledged it
	releasing               // the client has it, and is owed a PUBREL
	unreleased              // from the client, acknowledged, and not yet passed on
)

func stageOf(state byte, outbound bool) stage {
	switch {
	case !outbound && (state == 7 || state == 10):
		return unreleased
	case !outbound:
		return finished
	case state == 3 || state == 5:
		return sent
	case state == 6 || state == 9:
		return releasing
	}
	return unsent
}

func readDatabase(file []byte) (*database, error) {
	db := &database{cleanStop: len(file) == 0, messages: map[messageID]*message{}, byID: map[string]*client{}}
	if len(file) == 0 {
		return db, nil
	}
	if !bytes.HasPrefix(file, []byte(magic)) {
		return nil, errors.New("it is not a mosquitto.db")
	}
	r := &reader{rest: file[len(magic):]}
	r.uint32() // a checksum, which Mosquitto leaves at 0
	db.version = r.uint32()
	if !r.failed && db.version != 5 && db.version != 6 {
		return nil, fmt.Errorf("it has format %d, and only 5 and 6 can be read; "+
			"start and stop Mosquitto 2 on it once", db.version)
	}
	for at := 0; ; {
		if r.failed {
			return nil, fmt.Errorf("it is damaged or cut short at byte %d", at)
		}
		if len(r.rest) == 0 {
			return db, nil
		}
		at = len(file) - len(r.rest)
		kind := r.uint32()
		body := &reader{rest: r.bytes(r.uint32())}
		db.readChunk(kind, body)
		r.failed = r.failed || body.failed
	}
}

// readChunk passes over a type that it does not know, as Mosquitto does.
func (db *database) readChunk(kind uint32, r *reader) {
	switch kind {
	case chunkConfiguration:
		r.messageID()
		db.cleanStop = r.byte() == 1
	case chunkMessage:
		db.readMessage(r)
	case chunkEntry:
		db.readEntry(r)
	case chunkRetained:
		db.retained = append(db.retained, r.messageID())
	case chunkSubscription:
		db.readSubscription(r)
	case chunkClient:
		db.readClient(r)
	}
}

func (db *database) readMessage(r *reader) {
	id := r.messageID()
	m := &message{expires: r.time()}
	payloadSize := r.uint32()
	r.uint16() // the publisher's packet id
	publisherSize := r.uint16()
	userSize := r.uint16()
	topicSize := r.uint16()
	r.uint16() // its listener's port
	m.qos = r.qos()
	m.retain = r.byte() != 0
	m.publisher = r.text(publisherSize)
	r.text(userSize)
	m.topic = r.text(topicSize)
	m.payload = r.bytes(payloadSize)
	m.properties = r.properties()
	db.messages[id] = m
}

func (db *database) readClient(r *reader) {
	c := &client{expires: r.time(), interval: r.uint32(), subscriptions: map[string]saved.Subscription{}}
	r.uint16() // the last packet id
	idSize := r.uint16()
	var userSize uint16
	if db.version >= 6 {
		c.port = r.uint16()
		userSize = r.uint16()
	}
	padding := len(r.rest) - int(idSize) - int(userSize) // which depends on the machine
	r.bytes(uint32(max(0, padding)))
	c.id = r.text(idSize)
	c.user = r.text(userSize)
	// Before 2.0.16 a client with no name is saved with the last name before it, whose length
	// is byte-swapped each time. So stray bytes follow the name once, and then it looks real.
	if n := len(db.clients); n > 0 {
		c.mayLackUser = c.user != "" && strings.HasPrefix(db.clients[n-1].user, c.user+"\x00")
	}
	if db.byID[c.id] == nil {
		db.byID[c.id] = c
		db.clients = append(db.clients, c)
	}
}

func (db *database) readSubscription(r *reader) {
	const noLocal, retainAsPublished, largestIdentifier = 0x04, 0x08, 1<<28 - 1
	s := saved.Subscription{Identifier: int(r.uint32() & largestIdentifier)}
	idSize, filterSize := r.uint16(), r.uint16()
	s.QoS = r.qos()
	options := r.byte()
	s.NoLocal = options&noLocal != 0
	s.RetainAsPublished = options&retainAsPublished != 0
	r.uint16() // padding
	id, filter := r.text(idSize), r.text(filterSize)
	if c := db.byID[id]; c != nil {
		c.subscriptions[filter] = s
	}
}

func (db *database) readEntry(r *reader) {
	e := entry{message: r.messageID(), packet: r.uint16()}
	idSize := r.uint16()
	e.qos = r.qos()
	state := r.byte()
	e.retain = r.byte()>>4 != 0
	e.stage = stageOf(state, r.byte() == 1)
	c := db.byID[r.text(idSize)]
	e.subscriptionIDs = r.properties()
	if c != nil {
		c.entries = append(c.entries, e)
	}
}

// A reader takes fields from the front. Once it has failed, they mean nothing.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) bytes(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.rest, r.failed = nil, true
		return make([]byte, min(n, 8))
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) byte() byte           { return r.bytes(1)[0] }
func (r *reader) uint16() uint16       { return binary.BigEndian.Uint16(r.bytes(2)) }
func (r *reader) uint32() uint32       { return binary.BigEndian.Uint32(r.bytes(4)) }
func (r *reader) text(n uint16) string { return string(r.bytes(uint32(n))) }
func (r *reader) messageID() messageID { return messageID(binary.LittleEndian.Uint64(r.bytes(8))) }

func (r *reader) qos() byte {
	qos := r.byte()
	r.failed = r.failed || qos > 2
	return qos
}

// time reads Unix seconds in the writer's own byte order, which nothing in the
// file names. The wrong order gives a time that is millennia away.
func (r *reader) time() time.Time {
	field := r.bytes(8)
	seconds := min(binary.LittleEndian.Uint64(field), binary.BigEndian.Uint64(field))
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(min(seconds, 1<<34)), 0)
}

// properties takes all that is left.
func (r *reader) properties() []byte {
	if len(r.rest) == 0 {
		return nil
	}
	size, head := binary.Uvarint(r.rest)
	if head <= 0 || size != uint64(len(r.rest)-head) {
		r.failed = true
		return nil
	}
	return r.rest[head:]
}
