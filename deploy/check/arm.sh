#!/usr/bin/env bash
# Runs the quick start, and a restart on its data, from each ARM archive in dist/. Needs qemu-user.
source "$(dirname "$0")/common.sh"

# image_target ARCH VARIANT prints what the Dockerfile's command would compile for.
image_target() {
	TARGETARCH=$1 TARGETVARIANT=$2 sh -c "$(sed -n 's/^RUN \(.*\) go build .*/\1 go env GOARCH GOARM/p' "$checkout/deploy/Dockerfile")" | xargs
}
expect "the Dockerfile asks for the variant" 1 "$(grep -cx 'ARG TARGETVARIANT' "$checkout/deploy/Dockerfile")"
expect "an image for linux/arm/v6 is for ARMv6" "arm 6" "$(image_target arm v6)"
expect "an image for linux/arm/v7 is for ARMv7" "arm 7" "$(image_target arm v7)"
expect "an image for linux/arm64/v8 has no GOARM" arm64 "$(image_target arm64 v8)"

# The ARM1176 is the ARMv6 processor of the Raspberry Pi 1 and Zero.
for target in arm64:arm64:aarch64:cortex-a53 armv6:armhf:arm:arm1176; do
	IFS=: read -r name debian_arch emulator processor <<<"$target"
	echo "$name"
	mkdir "$name"
	tar -xzf "$checkout"/dist/attesa-*-linux-"$name".tar.gz -C "$name" --strip-components 1
	attesa=$scratch/$name/emulated
	printf '#!/bin/sh\nexec qemu-%s -cpu %s "%s/attesa" "$@"\n' "$emulator" "$processor" "$scratch/$name" >"$attesa"
	chmod +x "$attesa"
	expect "the archive has the notices" "$name/THIRD-PARTY-NOTICES" "$(grep -l mochi-mqtt "$name/THIRD-PARTY-NOTICES")"
	expect_manual "$name" "$name/docs"
	dpkg-deb --extract "$checkout"/dist/attesa_*_"$debian_arch".deb "$name.deb"
	expect "the package has the same binary" "" "$(cmp "$name/attesa" "$name.deb/usr/bin/attesa" 2>&1)"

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
