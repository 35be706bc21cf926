package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A site is the three nodes of deploy/nats, and two waiters that are processes.
type site struct {
	*peers.Cluster
	t       testing.TB
	lease   string // "" for the default
	js      jetstream.JetStream
	waiters [2]*testbed.Process
	serving int
}

func startSite(t testing.TB, lease string) *site {
	testbed.Binary(t)
	s := &site{Cluster: peers.StartCluster(t), t: t, lease: lease}
	s.js = connectJetStream(t, s.Nodes[2].NATS, s.Nodes[1].NATS, s.Nodes[0].NATS)
	s.startWaiter(0, 0)
	s.waiters[0].Log.Await(t, "msg=online")
	s.startWaiter(1, 1)
	s.waiters[1].Log.Await(t, "stands by")
	return s
}

// urls lists the nodes' addresses for MQTT and for NATS, beginning with one.
func (s *site) urls(first int) (brokers, servers string) {
	var forMQTT, forNATS []string
	for _, n := range slices.Concat(s.Nodes[first:], s.Nodes[:first]) {
		forMQTT = append(forMQTT, "tcp://"+n.Address)
		forNATS = append(forNATS, "nats://"+n.NATS)
	}
	return strings.Join(forMQTT, ","), strings.Join(forNATS, ",")
}

func (s *site) startWaiter(i, node int) {
	brokers, servers := s.urls(node)
	file := testbed.File(s.t, "attesa.yaml", fmt.Sprintf(`
upstream:
  url: [%s]
  subscribe: [plant]
  jetstream:
    url: [%s]
    lease: %s
`, brokers, servers, s.lease))
	s.waiters[i] = testbed.Run(s.t, exec.Command(testbed.Binary(s.t), "serve", "--config", file))
}

var onlineAt = regexp.MustCompile(`msg=online upstream=tcp://(\S+)|msg="this waiter does not serve|msg="lost the upstream`)

// nodeOf returns the node on which a waiter's log says that it is online, or -1.
func (s *site) nodeOf(waiter int) int {
	all := onlineAt.FindAllStringSubmatch(s.waiters[waiter].Log.String(), -1)
	return slices.IndexFunc(s.Nodes[:], func(n peers.Node) bool { return all != nil && n.Address == all[len(all)-1][1] })
}

func (s *site) connect(node int) *client.Client {
	s.t.Helper()
	brokers, _ := s.urls(node)
	c, err := client.Connect(s.t.Context(), client.Options{Broker: brokers, ConnectTimeout: mqtt.Patience})
	check(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

// await is [testbed.Eventually] for what is too costly to ask every millisecond.
func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	for began := time.Now(); !holds(); <-time.After(pause) {
		if time.Since(began) > mqtt.Patience {
			s.t.Fatalf("never saw that %s", what)
		}
	}
}

// isWhole reports whether every stream has a leader, and all its replicas have caught up.
func (s *site) isWhole() bool {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Second)
	defer cancel()
	streams, seen := s.js.ListStreams(ctx), 0
	for info := range streams.Info() {
		lags := slices.ContainsFunc(info.Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current })
		if info.Cluster.Leader == "" || lags {
			return false
		}
		if strings.HasPrefix(info.Config.Name, "ATTESA_") {
			seen++
		}
	}
	return streams.Err() == nil && seen == 2
}
