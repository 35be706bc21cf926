#!/usr/bin/env bash
# Installs, uses, upgrades and purges this machine's .deb from dist/, under a
# throwaway root in which systemd seems to run. Needs root, to act as the service's user.
source "$(dirname "$0")/common.sh"

deb=$(echo "$checkout"/dist/attesa_*_"$(dpkg --print-architecture)".deb)
root=$scratch/root
attesa=$root/usr/bin/attesa
config=$root/etc/attesa/attesa.yaml
data=$root/var/lib/attesa

chmod 755 "$scratch"
mkdir -p "$root"/{etc,run/systemd/system,var/lib/dpkg} mocks
touch "$root"/etc/{passwd,group,shadow,gshadow}
for program in systemctl deb-systemd-invoke; do
	printf '#!/bin/sh\necho "$*" >>"%s/calls"\n' "$scratch" >"mocks/$program"
	chmod +x "mocks/$program"
done

# package ARGUMENT... runs dpkg, and prints what it asked of systemd.
package() {
	: >calls
	PATH=$scratch/mocks:$PATH dpkg --root "$root" --log dpkg.log --force-script-chrootless --force-depends "$@" >dpkg.out 2>&1 ||
		{ echo "dpkg failed:" && cat dpkg.out; }
	cat calls
}

# start_unit does what the installed unit tells systemd to.
start_unit() {
	local unit=$root/lib/systemd/system/attesa.service uid gid command
	IFS=: read -r _ _ uid gid _ < <(grep "^$(sed -n 's/^User=//p' "$unit"):" "$root/etc/passwd")
	install -d -o "$uid" -g "$gid" -m 700 "$root/var/lib/$(sed -n 's/^StateDirectory=//p' "$unit")"
	read -ra command <<<"$(sed -n 's/^Environment=//p' "$unit") $(sed -n 's/^ExecStart=//p' "$unit")"
	command=("${command[@]/#\//$root/}")
	serve setpriv --reuid "$uid" --regid "$gid" --clear-groups env "${command[@]/=\//=$root/}"
}

expect "installing neither starts nor enables the service" daemon-reload "$(package --install "$deb")"
expect "others cannot read the configuration" 2750 "$(stat -c %a "$root/etc/attesa")"
sed -i 's/address: 127.0.0.1:1883/address: 127.0.0.1:0/' "$config"
edited=$(cat "$config")
start_unit
main_job "$attesa"
"$attesa" publish --raw door/state open --retain
"$attesa" wait job.done --durable --id job-7 -- sh -c "echo armed >armed" >/dev/null 2>&1 &
requester=$!
await armed armed
kill -KILL "$requester"
wait "$requester" 2>/dev/null || true

dpkg-deb --raw-extract "$deb" newer
sed -i 's/^Version: /Version: 1:/' newer/DEBIAN/control
dpkg-deb -Znone --build newer newer.deb >/dev/null
expect "upgrading restarts the service only if it runs" $'daemon-reload\ntry-restart attesa.service' "$(package --install newer.deb)"
expect "upgrading keeps the configuration" "$edited" "$(cat "$config")"
stop
start_unit
expect "upgrading keeps retained messages" open "$("$attesa" wait door.state --retained --timeout 1m)"
"$attesa" publish job.done finished
expect "upgrading keeps durable waits" finished "$(timeout 60 "$attesa" wait job.done --durable --id job-7)"
stop

expect "removing stops the service" $'disable --now attesa.service\ndaemon-reload' "$(package --remove attesa)"
expect "removing keeps configuration and data" "$config"$'\n'"$data" "$(ls -d "$config" "$data")"
expect "purging asks nothing of systemd" "" "$(package --purge attesa)"
expect "purging leaves nothing" "" "$(find "$root" -name '*attesa*')"
