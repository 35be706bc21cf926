# Read by deploy/release.sh, which sets the variables. Paths start at the repository's root.
name: attesa
version: ${VERSION}
arch: ${PACKAGE_ARCH}
section: net
maintainer: The Attesa project
description: |
  MQTT broker that waits for messages
  Any MQTT client can ask Attesa for the next message of a class, and gets one
  answer. This package holds the service and its command-line client.
depends: [passwd]
umask: 0o022
contents:
  - {src: "${BINARY}", dst: /usr/bin/attesa, expand: true, file_info: {mode: 0o755}}
  - {src: deploy/attesa.yaml, dst: /etc/attesa/attesa.yaml, type: config, file_info: {mode: 0o644}}
  - {src: deploy/attesa.service, dst: /lib/systemd/system/attesa.service, file_info: {mode: 0o644}}
  - {src: deploy/attesa-on@.service, dst: /lib/systemd/system/attesa-on@.service, file_info: {mode: 0o644}}
  - {src: "${MANUAL}", dst: /usr/share/doc/attesa, expand: true, type: tree}
  # Systems that leave out manuals still keep a file of this name.
  - {src: "${NOTICES}", dst: /usr/share/doc/attesa/copyright, expand: true, file_info: {mode: 0o644}}
  - {src: "${COMPLETION}", dst: /usr/share/bash-completion/completions/attesa, expand: true, file_info: {mode: 0o644}}
scripts:
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
  postremove: deploy/debian/postrm
