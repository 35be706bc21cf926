package bridge

// This file finds a CONNECT that the far broker takes.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A login is what the bridge has learnt of that since it started.
type login struct {
	clientID  string
	only311   bool
	plainWill bool // not retained, and at QoS 0
}

// dial gives way on whatever the far broker refuses that the bridge can do without.
func (b *Bridge) dial(stop context.Context) (*link, error) {
	for {
		l, err := b.dialEither(stop)
		switch spare := b.config.SpareClientID; {
		case errors.Is(err, mqttconn.ErrClientID) && spare != "" && b.login.clientID != spare:
			b.login.clientID = spare
		case errors.Is(err, mqttconn.ErrClientID):
			b.login.clientID = b.config.ClientID
			return nil, fmt.Errorf("%w; set the bridge's client_id", err)
		case errors.Is(err, mqttconn.ErrWill) && !b.login.plainWill:
			b.login.plainWill = true
		case errors.Is(err, mqttconn.ErrLogin):
			return nil, fmt.Errorf("%w; check the bridge's username and password_file", err)
		default:
			return l, err
		}
	}
}

// dialEither speaks MQTT 5 where it can. Some brokers refuse that by hanging up, but
// so does a bad link, so that counts only if 3.1.1 is taken between two such hang-ups,
// and again after them.
func (b *Bridge) dialEither(stop context.Context) (*link, error) {
	if b.login.only311 {
		return b.connect(stop, false)
	}
	l, err := b.connect(stop, true)
	if errors.Is(err, mqttconn.ErrHungUp) && !b.knowsMQTT5() {
		trial, refusal := b.connect(stop, false)
		if refusal != nil {
			return nil, refusal
		}
		trial.Close()
		b.checkSessionPresent(trial)
		l, err = b.connect(stop, true)
	}
	if errors.Is(err, mqttconn.ErrLevel) || errors.Is(err, mqttconn.ErrHungUp) && !b.knowsMQTT5() {
		l, err = b.connect(stop, false)
		b.login.only311 = err == nil
	}
	return l, err
}

// knowsMQTT5 reports whether the far broker has ever taken it.
func (b *Bridge) knowsMQTT5() bool {
	far := b.farSession()
	return b.State().Protocol == protocolName(true) || far != nil && far.MQTT5
}

func protocolName(mqtt5 bool) string {
	if mqtt5 {
		return "5"
	}
	return "3.1.1"
}

func (b *Bridge) connect(stop context.Context, mqtt5 bool) (*link, error) {
	l := b.newLink(mqtt5)
	defer context.AfterFunc(stop, func() { l.Fail(stop.Err()) })()
	if err := l.Connect(l.receive); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// leastPatience is how long the answer to a ping may take, however often they are sent.
const leastPatience = 2 * time.Second

func (b *Bridge) timing() mqttconn.Timing {
	every := b.config.KeepAlive
	return mqttconn.Timing{KeepAlive: every, PingEvery: every, DeadAfter: every + max(every/2, leastPatience)}
}

func (b *Bridge) options(mqtt5 bool) mqttconn.Options {
	c := &b.config
	o := mqttconn.Options{
		URL:            c.URL,
		TLS:            c.TLS,
		Proxy:          mqttconn.ProxyFromEnvironment,
		ClientID:       b.login.clientID,
		Username:       c.Username,
		Password:       c.Password,
		Persistent:     len(c.Receive) > 0,
		MQTT5:          mqtt5,
		UserProperties: map[string]string{wire.BridgeProperty: "1"},
		Timing:         b.timing(),
		Limits:         b.local.Limits,
	}
	if topic := b.topics.remoteState(); topic != "" {
		o.Will = &mqttconn.Message{Topic: topic, Payload: []byte(wire.Offline)}
		if !b.login.plainWill {
			o.Will.QoS, o.Will.Retain = 1, true
		}
	}
	return o
}
