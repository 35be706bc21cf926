# A gateway on a plant's network: all that leaves the machine is TLS, everyone
# logs in, and whatever is not granted is denied.
#
# Put server.pem, server.key and devices-ca.pem beside this file. Nobody knows
# the passwords behind these hashes; replace them using "attesa hash-password".

listeners:
  # Programs on the gateway itself, by password.
  - address: 127.0.0.1:1883
  # Devices, by a certificate whose common name is their user.
  - address: 0.0.0.0:8883
    tls: {cert: server.pem, key: server.key, client_ca: devices-ca.pem}

# The console and /metrics, by password.
http:
  address: 0.0.0.0:8443
  tls: {cert: server.pem, key: server.key}

users:
  - name: line1
    publish: [plant.line1]
    receive: [orders.line1, shift]
  - name: line2
    publish: [plant.line2]
    receive: [orders.line2, shift]
  - name: workflow
    password_hash: "$2a$10$249/1mnGzgz3yDa6a9iTV.5nrP3q09WfwiU2VmrGEfMshsCkTKT/K"
    publish: [orders, shift]
    receive: [plant]
  - name: operator
    password_hash: "$2a$10$w8Xh.6eAiK3VOHAzUkv3s.o4a8./nj9R6M1sBZfm68E0Ljk1siLzO"
    receive: ["*"]
    admin: true

waiter: {default_timeout: 1h}

# Nobody attends a gateway: after damage to its data, it goes on with all that can be read.
on_damaged_data: set_aside

# The other limits shrink to fit this; "attesa validate" prints them.
limits: {memory: 128MiB}
