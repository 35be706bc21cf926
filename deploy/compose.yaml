# docker compose -f deploy/compose.yaml up
#
# Open without a login, so the port is published on this machine's loopback only.
# docs/install.md shows how to give it users.
name: attesa
services:
  attesa:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      ATTESA_ALLOW_ANONYMOUS: "true"
    ports: ["127.0.0.1:1883:1883"]
    volumes: ["data:/var/lib/attesa"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
volumes:
  data:
