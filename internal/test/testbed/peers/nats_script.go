package peers

import (
	"strconv"
	"testing"
)

// ClusterScript returns a copy of deploy/nats/cluster.sh, whose files name free ports,
// and the MQTT addresses of its nodes.
func ClusterScript(t testing.TB) (path string, addresses []string) {
	t.Helper()
	var replace []string
	ports := freePorts(t, 9)
	for node := range 3 {
		for kind, first := range []int{1883, 4222, 6222} {
			replace = append(replace, strconv.Itoa(first+node), ports[3*node+kind])
		}
		addresses = append(addresses, "127.0.0.1:"+ports[3*node])
	}
	return install(t, "nats", "/var/lib/nats", replace...).File("cluster.sh"), addresses
}
