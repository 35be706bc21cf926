# A waiter for the Mosquitto of mosquitto.conf and acl.
upstream:
  url: tcp://127.0.0.1:1883
  username: attesa
  password_file: password
  max_queued_messages: 100000 # as in mosquitto.conf

# Mosquitto checks the passwords. These grants govern waits and attesa/publish.
users:
  - {name: line1, publish: [plant.line1], receive: [plant.line1]}
  - {name: line2, publish: [plant.line2], receive: [plant.line2]}
  - {name: operator, publish: [plant], receive: [plant], admin: true}

# If the stored data is ever damaged, go on with all that can be read, rather than stay down.
on_damaged_data: set_aside
