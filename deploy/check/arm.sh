#!/usr/bin/env bash
# Runs the quick start, and a restart on its data, from each ARM archive in dist/. Needs qemu-user.
source "$(dirname "$0")/common.sh"

for target in arm64:aarch64 armv7:arm; do
	name=${target%:*}
	echo "$name"
	mkdir "$name"
	tar -xzf "$checkout"/dist/attesa-*-linux-"$name".tar.gz -C "$name" --strip-components 1
	attesa=$scratch/$name/emulated
	printf '#!/bin/sh\nexec qemu-%s "%s/attesa" "$@"\n' "${target#*:}" "$scratch/$name" >"$attesa"
	chmod +x "$attesa"
	expect "the archive has the notices" "$name/THIRD-PARTY-NOTICES" "$(grep -l mochi-mqtt "$name/THIRD-PARTY-NOTICES")"

	serve "$attesa" serve --listen 127.0.0.1:0 --data-dir "$name/data"
	main_job "$attesa"
	expect "a stock MQTT 5 client gets its answer" timeout "$(
		mosquitto_rr -V 5 -h 127.0.0.1 -p "${ATTESA_BROKER##*:}" -W 60 -t attesa/wait -e attesa/reply/me -m '{"message_class":"wkf","timeout":"10ms"}' |
			jq -r .status
	)"
	leave_data "$attesa"
	stop
	serve "$attesa" serve --listen 127.0.0.1:0 --data-dir "$name/data"
	expect_data "$attesa" "a restart"
	stop
done
