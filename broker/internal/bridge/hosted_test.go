package bridge_test

// This file runs against mocks that follow the documented limits of AWS IoT Core and EMQX.

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func mockSite(t *testing.T, p profile) (*site, *mock) {
	t.Parallel()
	far := startMock(t, p)
	return siteAt(t, far.address), far
}

func (m *mock) awaitReceived(n int) []received {
	m.t.Helper()
	testbed.Eventually(m.t, fmt.Sprint(n, " messages have come"), func() bool { return len(m.received()) >= n })
	return m.received()
}

func TestAWSGetsEightFiltersAtOnceAndItsReplayIsNoNews(t *testing.T) {
	s, far := mockSite(t, aws)
	far.publish("a", "old", true)
	s.launchCutOff(`send: [a], receive: [a, {topic: a}, b, c, d, e, f, g, h, i, j]`)
	follow := s.wait(`"message_class":"*","follow":true`)
	s.up()
	here := s.here()
	equal(t, "the state", here.retained("a"), "old")
	here.Publish("a/ours", "ours")
	follow.Expect("matched", "ours")
	far.awaitReceived(1)
	far.publish("j/x", "live", false)
	follow.Expect("matched", "live")
	far.publish("a", "new", true)
	follow.Expect("matched", "new")
	equal(t, "the state", here.retained("a"), "new")
}

func TestAWSsWindowIsKeptAndAResendIsTheSamePacket(t *testing.T) {
	s, far := mockSite(t, aws)
	far.silent = true
	s.start("send: [a], receive: [b]")
	here := s.here()
	for i := range 150 {
		here.Publish("a", strconv.Itoa(i))
	}
	far.awaitReceived(100)
	s.down()
	equal(t, "unacknowledged", len(far.received()), 100)
	far.locked(func() { far.silent = false })
	s.up()
	got := far.awaitReceived(250)
	for i, first := range got[:100] {
		again := got[100+i]
		equal(t, "the resend", fmt.Sprint(again.PacketID, string(again.Payload), again.Duplicate, first.Duplicate),
			fmt.Sprint(first.PacketID, string(first.Payload), true, false))
	}
}

func TestAWSsHangUpsOnTwoTopicsInARowHoldUpNoOther(t *testing.T) {
	s, far := mockSite(t, aws)
	s.launchCutOff("send: [a]")
	here := s.here()
	for _, topic := range []string{"a/1", "a/2/" + strings.Repeat("x/", 7), "a/3/" + strings.Repeat("x/", 7), "a/4"} {
		here.Publish(topic, "")
	}
	s.link.Up()
	s.await("the two are left", func(b wire.Bridge) bool { return b.Queued == 2 && b.Refused == 2 })
	got := far.received()
	equal(t, "the last", got[len(got)-1].Topic, "a/4")
	equal(t, "dropped", s.state().Dropped, 0)
}

func TestMaxRateAndKeepAliveAreNeverPassed(t *testing.T) {
	s, far := mockSite(t, aws)
	s.launchCutOff("send: [a], max_rate: 100, keep_alive: 2s")
	here := s.here()
	for range 51 {
		here.Publish("a", "")
	}
	began := time.Now()
	s.up()
	equal(t, "51 took half a second", far.awaitReceived(51)[50].at.Sub(began) >= 500*time.Millisecond, true)
	var pings []time.Time
	testbed.Eventually(t, "it pings", func() bool {
		far.locked(func() { pings = far.pings })
		return len(pings) > 0
	})
	equal(t, "the first ping came after keep_alive", pings[0].Sub(began) >= 2*time.Second, true)
}

func TestItKeepsToABrokerWithoutQoS1AndRetain(t *testing.T) {
	limited := profile{}
	limited.granted.MaximumQOS, limited.granted.RetainAvailable = new(byte(0)), new(byte(0))
	s, far := mockSite(t, limited)
	s.start("send: [a]")
	s.here().retain("a", "x")
	got := far.awaitReceived(1)[0]
	equal(t, "QoS and retain", fmt.Sprint(got.QoS, got.Retain), "0 false")
	s.await("it is sent", func(b wire.Bridge) bool { return b.Sent == 1 && b.Queued == 0 })
}

func TestAWSOnPort443IsAskedForByALPNAndServerName(t *testing.T) {
	t.Parallel()
	ca, secure := testbed.Authority(t), aws
	own := ca.Issue("far", func(c *x509.Certificate) { c.DNSNames, c.IPAddresses = []string{"iot.example"}, nil })
	asked := make(chan string, 1)
	secure.tls = &tls.Config{Certificates: []tls.Certificate{own.Certificate}, NextProtos: []string{"x-amzn-mqtt-ca"}}
	secure.tls.VerifyConnection = func(c tls.ConnectionState) error {
		asked <- c.ServerName + " " + c.NegotiatedProtocol
		return nil
	}
	near := testbed.Start(t, "bridges: [{name: up, send: [a], url: tls://"+startMock(t, secure).address+
		", tls: {alpn: x-amzn-mqtt-ca, server_name: iot.example, ca: "+ca.File+"}}]")
	near.Log.Await(t, "a bridge is connected")
	equal(t, "asked for", <-asked, "iot.example x-amzn-mqtt-ca")
}

func TestEMQXsLateReplayIsNoNewsAndItsEchoNeverComes(t *testing.T) {
	s, far := mockSite(t, emqx)
	far.publish("a/door", "yesterday", true)
	s.start("send: [a], receive: [a]")
	here := s.here()
	here.retain("a/ours", "ours")
	follow := s.wait(`"message_class":"a","follow":true`)
	far.awaitReceived(1)
	far.publish("a/first", "before the replay", true)
	far.replay()
	far.publish("a/second", "after it", true)
	follow.Expect("matched", "before the replay")
	follow.Expect("matched", "after it")
	equal(t, "the state", here.retained("a/door")+", "+here.retained("a/second"), "yesterday, after it")
}

func TestEMQXsDenialOfEverythingIsShown(t *testing.T) {
	s, _ := mockSite(t, emqx)
	s.start(`receive: [{topic: "#"}]`)
	equal(t, "refused", strings.Join(s.state().RefusedSubscriptions, " "), "#")
}
