package broker_test

import (
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// released is how many connections one message releases. Each takes two descriptors.
const released = 5000

// BenchmarkRelease times one message until the last of many waiting connections has
// its reply, beside a loop that only writes that many replies.
func BenchmarkRelease(b *testing.B) {
	b.Run("bare writes", benchmarkBareWrites)
	b.Run("attesa", benchmarkRelease)
}

func benchmarkBareWrites(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	mustWork(b, err)
	defer listener.Close()
	var readers []io.Reader
	var writers []io.Writer
	for range released {
		near, err := net.Dial("tcp", listener.Addr().String())
		mustWork(b, err)
		far, err := listener.Accept()
		mustWork(b, err)
		b.Cleanup(func() { near.Close(); far.Close() })
		readers, writers = append(readers, near), append(writers, far)
	}
	reply := newRound("attesa/reply/0000", 0, 1).replies
	for b.Loop() {
		timeReads(b, readers, len(reply), func() {
			for _, w := range writers {
				_, err := w.Write(reply)
				mustWork(b, err)
			}
		})
	}
}

func benchmarkRelease(b *testing.B) {
	broker := testbed.Start(b, "")
	pub := broker.Dial(mqtt.Options{})
	var clients []*mqtt.Client
	var readers []io.Reader
	var rounds []round
	for i := range released {
		c, replyTo := broker.Dial(mqtt.Options{}), fmt.Sprintf("attesa/reply/%04d", i)
		c.Subscribe(replyTo, 0)
		mustWork(b, c.SetDeadline(time.Time{}))
		clients, readers = append(clients, c), append(readers, c)
		rounds = append(rounds, newRound(replyTo, 0, 1))
	}
	for b.Loop() {
		b.StopTimer()
		for i, c := range clients {
			_, err := c.Write(rounds[i].requests)
			mustWork(b, err)
			_, err = io.CopyN(io.Discard, c, int64(len(rounds[i].acks)))
			mustWork(b, err)
		}
		b.StartTimer()
		timeReads(b, readers, len(rounds[0].replies), func() {
			_, err := pub.Write(rounds[0].values)
			mustWork(b, err)
		})
	}
}

// timeReads counts only the time from send until every reader has had size bytes.
func timeReads(b *testing.B, readers []io.Reader, size int, send func()) {
	b.StopTimer()
	var started, done sync.WaitGroup
	started.Add(len(readers))
	for _, r := range readers {
		done.Go(func() {
			reply := make([]byte, size)
			started.Done()
			if _, err := io.ReadFull(r, reply); err != nil {
				b.Error(err)
			}
		})
	}
	started.Wait()
	b.StartTimer()
	send()
	done.Wait()
}

func mustWork(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}
