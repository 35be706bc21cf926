package access

import (
	"context"
	"errors"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

func filter(topics string) class.Filter {
	f, _ := class.FromTopicFilter(topics)
	return f
}

func policy(t *testing.T, password string) *Policy {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	everything := []class.Filter{filter("+/#")}
	return NewPolicy("attesa", []User{
		{
			Name:         "gw1",
			PasswordHash: string(hash),
			Publish:      []class.Filter{filter("plant/line1/#")},
			Receive:      []class.Filter{filter("plant/#")},
		},
		{Name: "wide", Publish: everything, Receive: everything},
		{Name: "boss", Admin: true},
	})
}

func TestAllIsDeniedUnlessGranted(t *testing.T) {
	rights := map[string]func(*Rights, string) bool{
		"publish": func(r *Rights, topic string) bool { return r.MayPublish(classOf(topic)) },
		"receive": func(r *Rights, topic string) bool { return r.MayReceive(classOf(topic)) },
		"listen":  func(r *Rights, topics string) bool { return r.MayListen(filter(topics)) },
		"wait":    func(r *Rights, topics string) bool { return r.MayWait(filter(topics)) },
		"own":     (*Rights).OwnsReplyTopic,
	}
	users, open := policy(t, "pw"), NewPolicy("attesa", nil)
	for _, c := range []struct {
		policy                       *Policy
		user, right, allowed, denied string
	}{
		{users, "gw1", "publish", "plant/line1 plant/line1/a", "plant plant/line10 attesa/reply/gw1"},
		{users, "gw1", "receive", "plant/a attesa/reply/gw1 attesa/reply/gw1/a attesa/status",
			"office attesa/reply/gw10 attesa/errors attesa/wait"},
		{users, "gw1", "listen", "# +/a attesa/reply/+", "office/# attesa/reply/wide/# attesa/errors $SYS/#"},
		{users, "gw1", "wait", "+/a plant/a/#", "office/#"},
		{users, "gw1", "own", "attesa/reply/gw1 attesa/reply/gw1/a",
			"attesa/reply/gw10 attesa/reply/wide attesa/reply//gw1 other/reply/gw1"},
		{users, "wide", "publish", "a attesa2/a", "attesa attesa/reply/wide attesa/status $SYS/a"},
		{users, "wide", "receive", "a", "attesa/reply/gw1 attesa/errors $SYS/a"},
		{users, "wide", "listen", "a/#", "attesa/reply/gw1"},
		{users, "boss", "receive", "attesa/errors", "plant attesa/reply/gw1"},
		{users, "stranger", "listen", "", "# attesa/status"},
		{users, "stranger", "own", "", "attesa/reply/stranger"},
		{users, "", "own", "", "attesa/reply//a attesa/reply/"},
		{open, "", "publish", "a", "attesa/reply/a attesa/errors"},
		{open, "", "receive", "a attesa/reply/a attesa/errors", ""},
		{open, "", "own", "attesa/reply/a", "a attesa/reply attesa/wait"},
	} {
		for topics, want := range map[string]bool{c.allowed: true, c.denied: false} {
			for topic := range strings.FieldsSeq(topics) {
				if rights[c.right](c.policy.Rights(c.user), topic) != want {
					t.Errorf("%q may %s %s = %t", c.user, c.right, topic, !want)
				}
			}
		}
	}
	if users.Rights("wide").Admin() || !users.Rights("boss").Admin() || !open.Rights("").Admin() {
		t.Error("only admin: true and an open policy make an admin")
	}
	if users.Admits("stranger") || users.Admits("") || !users.Admits("wide") || !open.Admits("stranger") {
		t.Error("only listed users are admitted, unless the policy is open")
	}
}

func TestAPasswordAdmitsItsOwnUserOnly(t *testing.T) {
	p := policy(t, "pw")
	for range 2 { // the second time, the right password is remembered
		for _, c := range []struct {
			name, password string
			want           error
		}{
			{"gw1", "pw", nil},
			{"gw1", "PW", ErrBadLogin},
			{"gw1", "", ErrBadLogin},
			{"stranger", "pw", ErrBadLogin},
			{"wide", "pw", ErrBadLogin},
			{"wide", "", ErrBadLogin},
		} {
			if err := p.Login(t.Context(), address(1), c.name, []byte(c.password)); !errors.Is(err, c.want) {
				t.Errorf("%s with %q: got %v, want %v", c.name, c.password, err, c.want)
			}
		}
	}
	for name, p := range map[string]*Policy{
		"changed": policy(t, "new"),
		"removed": NewPolicy("attesa", []User{{Name: "gw1"}}),
	} {
		if p.Login(t.Context(), address(1), "gw1", []byte("pw")) == nil {
			t.Errorf("a %s password still works", name)
		}
	}
}

func TestInACrowdOnlyARememberedPasswordSkipsTheQueue(t *testing.T) {
	p := policy(t, "pw")
	if err := p.Login(t.Context(), address(1), "gw1", []byte("pw")); err != nil {
		t.Fatal(err)
	}
	for range cap(hashing) {
		hashing <- struct{}{}
		defer func() { <-hashing }()
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for login, want := range map[[2]string]error{
		{"gw1", "pw"}:      nil,
		{"gw1", "no"}:      context.Canceled,
		{"newcomer", "pw"}: context.Canceled,
	} {
		if err := p.Login(impatient, address(1), login[0], []byte(login[1])); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", login, err, want)
		}
	}
}
