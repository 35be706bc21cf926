package broker_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// worstPuback publishes every so often until during returns, and returns the longest wait for a PUBACK.
func worstPuback(
	b *testing.B, c *mqtt.Client, m mqtt.Message, every time.Duration, during func(),
) (worst time.Duration) {
	m.QoS = 1
	over := make(chan struct{})
	var publishing sync.WaitGroup
	publishing.Go(func() {
		for {
			began := time.Now()
			if _, err := c.TryPublish(m); err != nil {
				b.Error(err)
				return
			}
			worst = max(worst, time.Since(began))
			select {
			case <-over:
				return
			case <-time.After(every):
			}
		}
	})
	during()
	close(over)
	publishing.Wait()
	return worst
}

// A crowd is TLS clients that all greet the server at one moment. They prepare
// that beforehand, and then work one at a time, so as not to delay the client that measures.
type crowd struct {
	ready, done sync.WaitGroup
	start       chan struct{}
	computing   sync.Mutex
	retries     int // guarded by computing
}

// A member is a crowd's socket, which is dialled by its first write.
type member struct {
	net.Conn
	crowd   *crowd
	address string
	ready   func()
}

func (m *member) Write(p []byte) (n int, err error) {
	if m.Conn == nil {
		m.crowd.computing.Unlock()
		m.ready()
		<-m.crowd.start
		m.crowd.computing.Lock()
		m.Conn, err = net.Dial("tcp", m.address)
		if err != nil {
			return 0, err
		}
	}
	return m.Conn.Write(p)
}

func (m *member) Read(p []byte) (int, error) {
	m.crowd.computing.Unlock()
	defer m.crowd.computing.Lock()
	return m.Conn.Read(p)
}

// join connects one client, and tries again as a device would.
func (c *crowd) join(b *testing.B, address string, settings *tls.Config, id int) {
	const attempts = 5
	ready := sync.OnceFunc(c.ready.Done)
	c.computing.Lock()
	defer c.computing.Unlock()
	for range attempts {
		m := &member{crowd: c, address: address, ready: ready}
		secure := tls.Client(m, settings)
		_, err := secure.Write(mqtt.Options{ClientID: fmt.Sprint("device", id)}.Packet().Bytes())
		if err == nil {
			_, err = secure.Read(make([]byte, 4))
		}
		if m.Conn != nil {
			b.Cleanup(func() { m.Close() })
		}
		if err == nil {
			return
		}
		c.retries++
	}
	b.Errorf("device %d never got in", id)
}

// BenchmarkReconnectStorm has 5,000 TLS clients connect at once, beside a plain one
// that publishes every 10 ms and is watched for a silence of 0.5 s.
func BenchmarkReconnectStorm(b *testing.B) {
	const devices = 5000
	ca := testbed.Authority(b)
	yaml := fmt.Sprintf("listeners:\n  - address: 127.0.0.1:0\n"+
		"  - address: 127.0.0.1:0\n    tls: {cert: %[1]q, key: %[1]q}\n",
		ca.Issue("server").File)
	settings := ca.Client(nil)
	for b.Loop() {
		s := testbed.Serve(b, "--config", testbed.File(b, "attesa.yaml", yaml))
		secure := s.Log.Await(b, `listening.* url="?tls://([^\s"/]+)`)[1]
		sensor := mqtt.Dial(b, s.Address, mqtt.Options{})
		watcher := listen(mqtt.Dial(b, s.Address, mqtt.Options{}), "me")
		c := &crowd{start: make(chan struct{})}
		c.ready.Add(devices)
		for id := range devices {
			c.done.Go(func() { c.join(b, secure, settings, id) })
		}
		c.ready.Wait()
		watcher.wait(`"message_class":"sensor","silent":0.5,"follow":true`)
		began := time.Now()
		worst := worstPuback(b, sensor, mqtt.Message{Topic: "sensor", Payload: "1"}, 10*time.Millisecond, func() {
			close(c.start)
			c.done.Wait()
		})
		b.ReportMetric(time.Since(began).Seconds(), "storm_s")
		b.ReportMetric(worst.Seconds()*1000, "worst_puback_ms")
		b.ReportMetric(float64(watcher.Sync()), "silences")
		b.ReportMetric(float64(c.retries), "retries")
	}
}

// BenchmarkRetainedLookup arms a wait of many retained conditions that nothing meets, among
// 99,000 messages. Another client publishes retained messages meanwhile.
func BenchmarkRetainedLookup(b *testing.B) {
	broker := testbed.Start(b, "")
	other, asker := broker.Dial(mqtt.Options{}), listen(broker.Dial(mqtt.Options{}), "me")
	for n := range 99_000 {
		other.Send(other.Packet(mqtt.Message{
			Topic:   fmt.Sprintf("plant/%d/%d/state", n%300, n),
			Payload: "ON",
			Retain:  true,
		}))
	}
	other.Sync()
	for _, shape := range []string{"+/N/+/state", "plant/#"} {
		for _, n := range []int{36, 256} {
			conditions := make([]string, n)
			for i := range conditions {
				filter := strings.Replace(shape, "N", fmt.Sprint(i), 1)
				conditions[i] = fmt.Sprintf(`{"message_class":%q,"retained":true,"where":{".":%d}}`, filter, i)
			}
			name := fmt.Sprintf("%s/conditions=%d", strings.ReplaceAll(shape, "/", "."), n)
			b.Run(name, func(b *testing.B) {
				b.ReportAllocs()
				var worst time.Duration
				for b.Loop() {
					noise := mqtt.Message{Topic: "other", Payload: "1", Retain: true}
					worst = max(worst, worstPuback(b, other, noise, time.Millisecond, func() {
						asker.wait(`"timeout":0.001,"any_of":[` + strings.Join(conditions, ",") + `]`)
						asker.Expect("timeout")
					}))
				}
				b.ReportMetric(worst.Seconds()*1000, "worst_puback_ms")
			})
		}
	}
}
