package broker_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func expectRefusal(t *testing.T, err error, code byte) {
	t.Helper()
	if !errors.Is(err, mqtt.Refusal(code)) {
		t.Fatalf("got %v, want %v", err, mqtt.Refusal(code))
	}
}

func (s scene) expectLoginRefused(o mqtt.Options, old, v5 byte) {
	s.t.Helper()
	_, err := mqtt.TryDial(s.t, s.Address, o)
	expectRefusal(s.t, err, s.code(old, v5))
}

func dialSocket(t testing.TB, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(mqtt.Patience))
	return conn
}

func TestOnlyAListedUsersPasswordLogsIn(t *testing.T) {
	eachVersionWith(t, staff, func(t *testing.T, s scene) {
		s.as("guest") // so that the right password is remembered
		s.expectLoginRefused(mqtt.Options{Version: s.version}, 5, codeNotAuthorized)
		for _, login := range [][2]string{
			{"guest", ""},
			{"guest", "open sesame "},
			{"guest", sharedHash},
			{"Guest", "open sesame"},
			{"guest/a", "open sesame"},
		} {
			s.expectLoginRefused(mqtt.Options{Version: s.version, Username: login[0], Password: login[1]},
				5, codeBadLogin)
		}
		expectEqual(t, "refusals", s.Waiter().Stats().Refusals[stats.Login].Load(), 6)
	})
}

func TestAWrongNameIsAnsweredAsAWrongPasswordAndOnlyAListedOneIsLogged(t *testing.T) {
	s := startScene(t, staff)
	answer := func(name string) string {
		conn := dialSocket(t, s.Address)
		_, _ = conn.Write(mqtt.Options{Version: 5, Username: name, Password: "guess"}.Packet().Bytes())
		connack, _ := io.ReadAll(conn)
		return string(connack)
	}
	wrongName := answer("open sesame")
	expectEqual(t, "CONNACK", wrongName, answer("guest"))
	expectEqual(t, "it gives a reason", strings.Contains(wrongName, "wrong user name or password"), true)
	expectEqual(t, "the listed name is logged", strings.Contains(s.Log.String(), "user=guest"), true)
	expectEqual(t, "the other is logged", strings.Contains(s.Log.String(), "sesame"), false)
}

func TestAnUnknownProtocolLevelIsRefusedAsSuch(t *testing.T) {
	s := startScene(t, "")
	for _, level := range []byte{2, 6} {
		_, err := mqtt.TryDial(t, s.Address, mqtt.Options{Version: level})
		expectRefusal(t, err, 1)
	}
}

func TestWhatFollowsARefusedLoginIsIgnored(t *testing.T) {
	s := startScene(t, staff)
	owner := s.as("owner")
	owner.Subscribe("#", 1)
	connect := mqtt.Options{
		Username: "guest",
		Password: "guess",
		Will:     &mqtt.Message{Topic: "lobby", Payload: "will"},
	}.Packet()
	expectHangUp(t, s.Address, slices.Concat(connect.Bytes(),
		mqtt.Message{Topic: "lobby", Payload: "early"}.Packet(4).Bytes()))
	owner.ExpectNothing()
}

func TestTheSameClientIDUnderAnotherUserIsAnotherSession(t *testing.T) {
	eachVersionWith(t, staff, func(t *testing.T, s scene) {
		device := func(user string, persistent bool) *mqtt.Client {
			o := s.login(user)
			o.ClientID, o.Persistent = "device", persistent
			return s.Dial(o)
		}
		owner := listen(device("owner", true), "owner")
		owner.wait(`"message_class":"vault"`)
		device("guest", false).Disconnect()
		s.expectLoginRefused(mqtt.Options{
			Version:  s.version,
			ClientID: "device",
			Username: "owner",
			Password: "guess",
		}, 5, codeBadLogin)
		owner.ExpectNothing() // it is still connected
		owner.Disconnect()

		s.Dial(s.login("owner")).Publish("vault", "queued")
		guest := device("guest", true)
		expectEqual(t, "the guest finds a session", guest.SessionPresent, false)
		guest.ExpectNothing()
		resumed := device("owner", true)
		resumed.Expect("matched", "queued")
		device("owner", true)
		expectEqual(t, "its own user takes it over", resumed.ExpectClosed(), s.code(0, codeTakenOver))
	})
}

// amidLogins returns a waiting client of a broker that has a crowd of costly
// logins to check, and how many of those are still unanswered.
func amidLogins(t testing.TB, crowd int) (in inbox, unanswered func() int) {
	const costly = "$2a$10$bUaGCZX68WalxszV/N/ppOXCdDycuR4w7xTWeAJfO/Xva/QbGcIhq"
	b := testbed.Start(t, fmt.Sprintf("limits: {connect_timeout: 1h}\n%s  - {name: slow, password_hash: %q}",
		staff, costly))
	in = listen(b.Dial(scene{}.login("owner")), "owner")
	for i := range crowd {
		_, _ = dialSocket(t, b.Address).Write(mqtt.Options{Username: "slow", Password: fmt.Sprint(i)}.Packet().Bytes())
	}
	counters := b.Waiter().Stats()
	if crowd > 0 {
		testbed.Eventually(t, "logins are being checked", func() bool {
			return counters.Refusals[stats.Login].Load() > 0
		})
	}
	b.Dial(scene{}.login("owner")) // a password that is remembered need not queue
	return in, func() int { return crowd - int(counters.Refusals[stats.Login].Load()) }
}

func (in inbox) roundTrip() {
	in.wait(`"message_class":"lobby"`)
	in.Publish("lobby", "through")
	in.Expect("matched", "through")
}

func TestMessagesOvertakeACrowdOfLogins(t *testing.T) {
	crowd := 300 + 50*runtime.GOMAXPROCS(0)
	in, unanswered := amidLogins(t, crowd)
	for range 20 {
		in.roundTrip()
	}
	if left := unanswered(); left < crowd/2 {
		t.Errorf("the messages got through only after %d of %d logins", crowd-left, crowd)
	}
}

func BenchmarkRoundTripAmidLogins(b *testing.B) {
	for _, crowd := range []int{0, 1000} {
		b.Run(fmt.Sprint(crowd), func(b *testing.B) {
			in, unanswered := amidLogins(b, crowd)
			for b.Loop() {
				in.roundTrip()
			}
			b.ReportMetric(float64(unanswered()), "logins-left")
		})
	}
}
