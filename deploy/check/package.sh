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
expect "the notices are installed" 1 "$(grep -c '^==== github.com/mochi-mqtt/.*: LICENSE' "$root/usr/share/doc/attesa/copyright")"
expect_manual "$root/usr/share/doc/attesa" "$root/usr/share/doc/attesa"
sed -i 's/address: 127.0.0.1:1883/address: 127.0.0.1:0/' "$config"
edited=$(cat "$config")
start_unit
main_job "$attesa"
leave_data "$attesa"

dpkg-deb --raw-extract "$deb" newer
sed -i 's/^Version: /Version: 1:/' newer/DEBIAN/control
dpkg-deb -Znone --build newer newer.deb >/dev/null
expect "upgrading restarts the service only if it runs" $'daemon-reload\ntry-restart attesa.service' "$(package --install newer.deb)"
expect "upgrading keeps the configuration" "$edited" "$(cat "$config")"
stop
start_unit
expect_data "$attesa" upgrading
stop

removal=$'stop attesa-on@*.service\ndisable attesa-on@.service\ndisable --now attesa.service\ndaemon-reload'
expect "removing stops the service and its workers" "$removal" "$(package --remove attesa)"
expect "removing keeps configuration and data" "$config"$'\n'"$data" "$(ls -d "$config" "$data")"
expect "purging asks nothing of systemd" "" "$(package --purge attesa)"
expect "purging leaves nothing" "" "$(find "$root" -name '*attesa*')"

# with_accounts WHAT PASSWD GROUP installs where these accounts exist already.
with_accounts() {
	printf %b "$2" >"$root/etc/passwd"
	printf %b "$3" >"$root/etc/group"
	truncate --size 0 "$root"/etc/{shadow,gshadow}
	expect "installing beside $1" daemon-reload "$(package --install "$deb")"
	expect "  gives one user" 1 "$(grep -c ^attesa: "$root/etc/passwd")"
	expect "  and its group the configuration" "$(awk -F: '$1 == "attesa" { print $3 }' "$root/etc/group") 2750" "$(stat -c '%g %a' "$root/etc/attesa")"
	expect "  and can be purged" "$removal" "$(package --purge attesa)"
}
with_accounts "a group without its user" "" 'attesa:x:450:\n'
with_accounts "a user without its group" 'attesa:x:451:100::/:/bin/false\n' 'users:x:100:\n'
with_accounts "both" 'attesa:x:451:450::/:/bin/false\n' 'attesa:x:450:\n'
