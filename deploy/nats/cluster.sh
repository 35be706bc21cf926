#!/bin/sh
# Runs three NATS nodes and two waiters on loopback: cluster.sh start|stop [DIRECTORY]
# Data, logs and process ids go to DIRECTORY, by default ./attesa-cluster, and outlast a stop.
# nats-server and attesa must be on PATH.
set -eu
nodes="node1 node2 node3"
waiters="waiter1 waiter2"
patience=600 # tenths of a second

fail() {
	printf 'cluster.sh: %s\n' "$1" >&2
	exit "${2-1}"
}

# A process id can be given out again, so the command line must name this directory too.
runs() {
	[ -f "$1.pid" ] && ps -ww -o args= -p "$(cat "$1.pid")" | grep -qF -- "$dir/$1."
}

launch() {
	name=$1
	shift
	nohup "$@" >"$name.log" 2>&1 </dev/null &
	echo $! >"$name.pid"
}

# await TEXT NAME... returns once the log of one of them has the text.
await() {
	text=$1
	shift
	tries=0
	while sleep 0.1; do
		for name; do
			! grep -q "$text" "$name.log" || return 0
			kill -0 "$(cat "$name.pid")" 2>/dev/null || fail "$name has ended: $(tail -n 1 "$name.log")"
		done
		tries=$((tries + 1))
		[ $tries -lt $patience ] || fail "$* did not come up; the logs are in $dir"
	done
}

end() {
	for name; do
		! runs "$name" || kill "$(cat "$name.pid")" || true
	done
	for name; do
		tries=0
		while runs "$name"; do
			tries=$((tries + 1))
			[ $tries -lt 150 ] || kill -KILL "$(cat "$name.pid")" || true
			sleep 0.1
		done
		rm -f "$name.pid"
	done
}

# The waiters go first, while they can still store and say offline.
stop() {
	# shellcheck disable=SC2086 # lists of plain names
	end $waiters && end $nodes
}

start() {
	for program in nats-server attesa; do
		command -v $program >/dev/null || fail "$program is not on PATH"
	done
	for name in $nodes $waiters; do
		! runs "$name" || fail "$name is running already; stop the cluster first"
	done
	trap stop EXIT
	trap 'exit 1' HUP INT TERM

	cp "$shipped/cluster.conf" .
	for node in $nodes; do
		sed "s|store_dir: .*/$node|store_dir: data/$node|" "$shipped/$node.conf" >"$node.conf"
		launch "$node" nats-server -c "$dir/$node.conf"
	done
	# If a port is taken, no waiter may start on whatever has it.
	for node in $nodes; do
		await 'Listening for MQTT clients' "$node"
		await 'Listening for client connections' "$node"
	done
	for waiter in $waiters; do
		cp "$shipped/waiter.yaml" "$waiter.yaml"
		launch "$waiter" attesa serve --config "$dir/$waiter.yaml"
	done
	# shellcheck disable=SC2086
	await 'online.* instance=' $waiters

	trap - EXIT
	echo "export ATTESA_BROKER=tcp://127.0.0.1:1883,tcp://127.0.0.1:1884,tcp://127.0.0.1:1885"
}

shipped=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
dir=${2:-attesa-cluster}
case ${1-} in
start) mkdir -p -- "$dir" ;;
stop) [ -d "$dir" ] || fail "there is no $dir; name the directory that start was given" ;;
*) fail "usage: cluster.sh start|stop [DIRECTORY]" 2 ;;
esac
CDPATH='' cd -- "$dir"
dir=$(pwd -P)
[ "$dir" != "$(cd "$shipped" && pwd -P)" ] || fail "name a directory other than the script's own"
"$1"
