# Attesa's configuration. Every key is optional; docs/configuration.md has them all.
# Check a change with "attesa validate FILE", and apply it with "systemctl reload attesa".

# Open to every program on this machine, and to nothing else. Any other address
# needs users, as in gateway.yaml, or "allow_anonymous: true".
listeners:
  - address: 127.0.0.1:1883

# Is port 1883 Mosquitto's? Take another, or replace listeners with this and wait on that broker:
#upstream: {url: "tcp://127.0.0.1:1883"}

# Keeps sessions, retained messages and durable waits. The systemd unit and the
# container set /var/lib/attesa, which beats this key. The default is in the
# user's state directory, and "none" keeps everything in memory.
#data_dir: data

# Whatever is acknowledged is synced first. A duration spares flash, and a power
# cut may then lose that much.
#data_sync: 1s

# If the stored data is ever damaged, go on with all that can be read, so that a
# machine that nobody attends comes back. "stop" refuses to start instead.
on_damaged_data: set_aside

# On a small machine: all other limits shrink to fit. "attesa validate" prints them.
#limits: {memory: 128MiB}

# The console, /metrics, and waiting by curl.
#http: {address: 127.0.0.1:8080}

# For waits that name no timeout, and otherwise last as long as their client.
#waiter: {default_timeout: 1h}

log: {level: info}
