package broker_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func (s scene) reloadWith(yaml string) {
	s.t.Helper()
	next := testbed.Config(s.t, yaml)
	if keys := s.Config.NeedsRestart(next); keys != nil {
		s.t.Fatalf("%v need a restart", keys)
	}
	s.Reload(next)
}

func (s scene) expectTurnedOut(c *mqtt.Client) {
	s.t.Helper()
	expectEqual(s.t, "DISCONNECT", c.ExpectClosed(), s.code(0, codeNotAuthorized))
}

func TestNewGrantsGovernWaitsSubscriptionsAndWillsThatExist(t *testing.T) {
	eachVersionWith(t, staff, func(t *testing.T, s scene) {
		o := s.login("guest")
		o.Will = &mqtt.Message{Topic: "lobby", Payload: "will"}
		owner := s.as("owner")
		guest := s.as("guest")
		reader := s.Dial(o)
		guest.wait(`"message_class":"*"`)
		reader.Subscribe("+", 1)

		s.reloadWith(strings.ReplaceAll(staff, "lobby", "vault"))
		owner.Publish("lobby", "withdrawn")
		owner.Publish("vault", "granted")
		guest.Expect("matched", "granted")
		expectEqual(t, "the subscriber gets", reader.Next().Payload, "granted")

		owner.Subscribe("#", 1)
		s.expectPublishRefused(guest.Client, mqtt.Message{Topic: "lobby"}, codeNotAuthorized)
		reader.Close()
		s.Log.Await(t, "will: this user may not publish")
		owner.ExpectNothing()
	})
}

func TestARemovedUserLosesConnectionsSessionsAndWaits(t *testing.T) {
	eachVersionWith(t, staff, func(t *testing.T, s scene) {
		persistent := s.login("guest")
		persistent.ClientID, persistent.Persistent = "away", true
		owner := s.as("owner")
		guest := s.as("guest")
		away := s.Dial(persistent)
		away.Subscribe("lobby", 1)
		away.Disconnect()
		owner.Publish("lobby", "queued")
		owner.wait(`"message_class":"lobby"`)
		guest.wait(`"message_class":"lobby"`)

		s.reloadWith(strings.Replace(staff, "guest", "newcomer", 1))
		s.expectTurnedOut(guest.Client)
		s.expectLoginRefused(persistent, 5, codeBadLogin)
		expectEqual(t, "waits", s.Waiter().Size().Pending, 1)
		expectEqual(t, "the loss is logged",
			strings.Contains(s.Log.String(), "client=away user=guest messages=1"), true)
		s.as("newcomer").Publish("lobby", "hello")
		owner.Expect("matched", "hello")

		s.reloadWith(staff)
		namesake := s.Dial(persistent)
		expectEqual(t, "a later user of that name finds a session", namesake.SessionPresent, false)
		namesake.ExpectNothing()
	})
}

func TestANewPasswordEndsTheOldOnesConnectionsButNotTheirSessions(t *testing.T) {
	eachVersionWith(t, staff, func(_ *testing.T, s scene) {
		o := s.login("owner")
		o.ClientID, o.Persistent = "device", true
		owner, guest := listen(s.Dial(o), "owner"), s.as("guest")
		owner.wait(`"message_class":"lobby"`)

		s.reloadWith(strings.Replace(staff, sharedHash, testbed.Hash("new"), 1))
		s.expectTurnedOut(owner.Client)
		s.expectLoginRefused(o, 5, codeBadLogin)
		guest.Publish("lobby", "meanwhile")
		o.Password = "new"
		s.Dial(o).Expect("matched", "meanwhile")
	})
}

func TestTheFirstUsersEndAnonymousConnectionsAndTheirWaits(t *testing.T) {
	eachVersion(t, func(_ *testing.T, s scene) {
		claimant := s.as("owner") // an open broker checks no name
		claimant.wait(`"message_class":"vault"`)
		s.reloadWith(staff)
		s.expectTurnedOut(claimant.Client)
		s.expectNoWaits()

		guest := s.as("guest")
		guest.wait(`"message_class":"*"`)
		s.reloadWith("allow_anonymous: true")
		s.dial().Publish("vault", "open again")
		guest.Expect("matched", "open again")
	})
}

func TestARenewedServerCertificateServesNewConnectionsAndKeepsOldOnes(t *testing.T) {
	ca := testbed.Authority(t)
	s := startScene(t, tlsYAML(ca.Issue("old"), ca)+staff)
	settings := ca.Client(ca.Issue("branch", testbed.AsAuthority).Issue("guest"))
	guest := listen(s.dialTLS(settings, mqtt.Options{}), "guest")
	guest.wait(`"message_class":"lobby"`)

	s.reloadWith(tlsYAML(ca.Issue("renewed"), ca) + strings.ReplaceAll(staff, sharedHash, testbed.Hash("never used")))
	later := s.dialTLS(settings, mqtt.Options{})
	expectEqual(t, "certificate", later.Conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName,
		"renewed")
	later.Publish("lobby", "kept")
	guest.Expect("matched", "kept")
}

func TestAChangeOfClientCAEndsTheLoginsThatItWouldRefuse(t *testing.T) {
	ca, other := testbed.Authority(t), testbed.Authority(t)
	server := ca.Issue("server")
	for name, change := range map[string][2]*testbed.Certificate{
		"replaced": {ca, other},
		"added":    {nil, ca},
		"removed":  {ca, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s, settings := startScene(t, tlsYAML(server, change[0])+staff), ca.Client(ca.Issue("guest"))
			connected, shaken := s.dialTLS(settings, s.login("guest")), tls.Client(dialSocket(t, s.Address), settings)
			expectEqual(t, "handshake", shaken.Handshake(), nil)

			s.reloadWith(tlsYAML(server, change[1]) + staff)
			s.expectTurnedOut(connected)
			_, err := mqtt.Over(t, shaken, s.login("guest"))
			expectRefusal(t, err, codeNotAuthorized)
		})
	}
}

func TestATLSSessionDoesNotOutliveItsClientCA(t *testing.T) {
	ca := testbed.Authority(t)
	s, settings := startScene(t, tlsYAML(ca.Issue("server"), ca)+staff), ca.Client(ca.Issue("guest"))
	settings.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	s.dialTLS(settings, mqtt.Options{})
	expectEqual(t, "TLS resumed", s.dialTLS(settings, mqtt.Options{}).Conn.(*tls.Conn).ConnectionState().DidResume,
		true)
	s.reloadWith(tlsYAML(ca.Issue("server"), testbed.Authority(t)) + staff)
	_, err := s.tryTLS(settings, mqtt.Options{})
	expectEqual(t, "admitted", err == nil, false)
}

func TestAWithdrawnOriginIsDisconnected(t *testing.T) {
	s, o := startScene(t, webSocketYAML), mqtt.Options{Version: 5}
	page := s.dialWebSocket("https://hmi.example", o)
	program := s.dialWebSocket("", o)
	upgraded := s.webSocket("https://hmi.example")
	s.reloadWith(strings.Replace(webSocketYAML, "hmi", "scada", 1))
	s.expectTurnedOut(page)
	_, err := mqtt.Over(t, upgraded, o)
	expectRefusal(t, err, codeNotAuthorized)
	program.ExpectNothing()
	s.dialWebSocket("https://scada.example", o)
}

func TestLowerLimitsRefuseWhatIsNewAndEndNothing(t *testing.T) {
	s := startScene(t, "")
	in, publisher := s.inbox("a"), s.dial()
	in.waitMany(3, "a")
	s.reloadWith("limits: {max_waits: 1, max_connections: 1, max_subscriptions_per_client: 1, max_packet_size: 1KiB}")
	in.wait(`"message_class":"a"`)
	in.ExpectRejected("limit")
	s.expectSubscriptionRefused(in.Client, "a", codeOverQuota)
	s.expectLoginRefused(mqtt.Options{Version: 5}, 3, codeBusy)
	publisher.Publish("a", "kept")
	for range 3 {
		in.Expect("matched", "kept")
	}
	publisher.Send(publisher.Packet(mqtt.Message{Topic: "a", Payload: strings.Repeat("x", 1024)}))
	expectEqual(t, "DISCONNECT", publisher.ExpectClosed(), codeTooLarge)
}

func TestReloadsLoseNoWaitAndLetNoRemovedUserStay(t *testing.T) {
	s := startScene(t, staff)
	owner := s.as("owner")
	for round := range 10 {
		s.reloadWith(staff)
		var (
			logins sync.WaitGroup
			guests [4]*mqtt.Client
		)
		for i := range guests {
			logins.Go(func() { guests[i], _ = mqtt.TryDial(t, s.Address, s.login("guest")) })
		}
		owner.wait(`"message_class":"vault"`)
		s.reloadWith(strings.Replace(staff, "guest", "newcomer", 1))
		owner.Publish("vault", fmt.Sprint(round))
		owner.Expect("matched", fmt.Sprint(round))
		logins.Wait()
		for _, guest := range guests {
			if guest != nil {
				s.expectTurnedOut(guest)
				guest.Close()
			}
		}
	}
}
