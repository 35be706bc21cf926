package peers

import (
	"fmt"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A Cluster is three nats-server nodes. They are killed when the test ends.
type Cluster struct {
	site
	Nodes [3]Node
}

// A Node is one of a cluster.
type Node struct {
	*testbed.Process
	Address string // for MQTT
	NATS    string // the address for NATS's own protocol
}

// StartCluster starts deploy/nats, whose waiters are File("north.yaml"), first
// on node 0, and File("south.yaml"), first on node 1.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{}
	var replace []string
	ports := freePorts(t, 3*len(c.Nodes))
	for i := range c.Nodes {
		for kind, first := range []int{1883, 4222, 6222} {
			replace = append(replace, strconv.Itoa(first+i), ports[3*i+kind])
		}
		c.Nodes[i].Address = "127.0.0.1:" + ports[3*i]
		c.Nodes[i].NATS = "127.0.0.1:" + ports[3*i+1]
	}
	c.site = install(t, "nats", "/var/lib/nats", replace...)
	for i := range c.Nodes {
		c.StartNode(t, i)
	}
	for _, n := range c.Nodes {
		n.Log.Await(t, `JetStream cluster new metadata leader|Self is new JetStream cluster metadata leader`)
		n.Dial(t, mqtt.Options{}).Close()
	}
	return c
}

// StartNode starts one that has ended, with what it had stored. It does not wait for it.
func (c *Cluster) StartNode(t testing.TB, i int) {
	t.Helper()
	conf := c.File(fmt.Sprintf("node%d.conf", i+1))
	c.Nodes[i].Process = testbed.Run(t, exec.Command(testbed.Program(t, "nats-server"), "-c", conf))
}

// Dial connects a client. It tries until JetStream, which keeps the sessions, has its leaders.
func (n Node) Dial(t testing.TB, o mqtt.Options) *mqtt.Client {
	t.Helper()
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for start := time.Now(); ; <-tick.C {
		c, err := mqtt.TryDial(t, n.Address, o)
		if err == nil {
			return c
		} else if time.Since(start) > mqtt.Patience {
			t.Fatalf("connecting to %s: %v", n.Address, err)
		}
	}
}
