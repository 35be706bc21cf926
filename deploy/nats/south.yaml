# The waiter for the classes under south. Clients use --prefix attesa-south.
waiter: {prefix: attesa-south}
upstream:
  # Every node, so that the waiter outlives its own and tells the clients.
  url: [tcp://127.0.0.1:1884, tcp://127.0.0.1:1885, tcp://127.0.0.1:1883]
  # At QoS 1, NATS lets a device's QoS 0 messages overtake its others.
  qos: 0
  # A SUBACK does not prove that the other nodes know, so hold the tree for good.
  subscribe: [south]

# If the stored data is ever damaged, go on with all that can be read, rather than stay down.
on_damaged_data: set_aside
