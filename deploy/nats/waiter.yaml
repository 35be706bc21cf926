# A waiter that keeps its durable waits, locks and queues in the cluster. Run it on two
# machines or more, with this same file: one serves, and the next takes over all of them.
upstream:
  url: [tcp://127.0.0.1:1883, tcp://127.0.0.1:1884, tcp://127.0.0.1:1885]
  # At QoS 1, NATS lets a device's QoS 0 messages overtake its others.
  qos: 0
  # The trees whose messages are kept while no waiter serves.
  subscribe: [plant]
  jetstream:
    url: [nats://127.0.0.1:4222, nats://127.0.0.1:4223, nats://127.0.0.1:4224]
    replicas: 3
