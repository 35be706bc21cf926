package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var jetStreamSynced = syncedClients{prepare: prepareJetStream, queue: createStream, worker: connectConsumer}

const jetStreamSettings = `listen: "127.0.0.1:-1"
jetstream {store_dir: %q, sync_interval: always}
`

func prepareJetStream(dir string, _ *keyPair) (args []string, address string, err error) {
	file := filepath.Join(dir, "nats.conf")
	settings := fmt.Appendf(nil, jetStreamSettings, filepath.Join(dir, "data"))
	return []string{"--config", file}, "", os.WriteFile(file, settings, 0o600)
}

func connectJetStream(t *trial) (jetstream.JetStream, error) {
	conn, err := natsgo.Connect("nats://"+t.process.address, natsgo.NoReconnect())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(t.ctx, conn.Close)
	return jetstream.New(conn)
}

// createStream makes a work queue on disk, and the one consumer that all workers share.
func createStream(t *trial) (producer, error) {
	js, err := connectJetStream(t)
	if err != nil {
		return nil, err
	}
	stream, err := js.CreateStream(t.ctx, jetstream.StreamConfig{
		Name:      "bench",
		Subjects:  []string{"bench.job"},
		Retention: jetstream.WorkQueuePolicy,
		Storage:   jetstream.FileStorage,
	})
	if err != nil {
		return nil, err
	}
	_, err = stream.CreateConsumer(t.ctx, jetstream.ConsumerConfig{
		Durable:   "bench",
		AckPolicy: jetstream.AckExplicitPolicy,
	})
	return func(jobs []value) error { return publishToStream(t.ctx, js, jobs) }, err
}

func publishToStream(ctx context.Context, js jetstream.JetStream, jobs []value) error {
	var acks []jetstream.PubAckFuture
	for acknowledged := range jobs {
		for len(acks) < min(len(jobs), acknowledged+jobsInFlight) {
			ack, err := js.PublishAsync("bench.job", jobs[len(acks)][:])
			if err != nil {
				return err
			}
			acks = append(acks, ack)
		}
		select {
		case <-acks[acknowledged].Ok():
		case err := <-acks[acknowledged].Err():
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// A consumer pulls one job at a time, and has the end of each confirmed.
type consumer struct {
	jetstream.Consumer
	trial *trial
	job   jetstream.Msg // in hand, or nil
}

func connectConsumer(t *trial) (worker, error) {
	js, err := connectJetStream(t)
	if err != nil {
		return nil, err
	}
	shared, err := js.Consumer(t.ctx, "bench", "bench")
	return &consumer{Consumer: shared, trial: t}, err
}

func (c *consumer) take() ([]byte, error) {
	if err := c.finish(); err != nil {
		return nil, err
	}
	job, err := c.Next()
	if err != nil {
		return nil, err
	}
	c.job = job
	return job.Data(), nil
}

func (c *consumer) finish() error {
	job := c.job
	if job == nil {
		return nil
	}
	c.job = nil
	return job.DoubleAck(c.trial.ctx)
}
