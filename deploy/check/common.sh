# Sourced by the checks beside it. They work in $scratch, outside the checkout.
set -euo pipefail
unset "${!ATTESA_@}"

checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; wait; rm -rf "$scratch"' EXIT
cd "$scratch"

# expect WHAT WANTED GOT
expect() {
	if [ "$2" != "$3" ]; then
		printf 'FAIL: %s\nwanted: %s\ngot:    %s\n' "$1" "$2" "$3" >&2
		exit 1
	fi
	echo "ok: $1"
}

# expect_manual DIRECTORY PAGES finds all of docs/ in PAGES, and follows the links of every page under DIRECTORY.
expect_manual() {
	local page target missing=
	while read -r page; do
		[ -f "$2/$page" ] || missing+=" $page"
	done < <(find "$checkout/docs" -type f -printf '%P\n')
	expect "no page of the manual is missing" "" "$missing"

	while IFS=: read -r page target; do
		[ -e "${page%/*}/$target" ] || missing+=" $page:$target"
	done < <(grep -rPo --include '*.md' '\]\(\K[\w./@-]+(?=[#)])' "$1")
	expect "no link of the manual leads nowhere" "" "$missing"
}

# await FILE PATTERN waits up to a minute for a line that matches.
await() {
	for _ in {1..600}; do
		grep -qs "$2" "$1" && return
		sleep 0.1
	done
	echo "FAIL: never saw '$2' in:" >&2
	cat "$1" >&2
	exit 1
}

# serve COMMAND... starts a server, and points the client commands at it.
serve() {
	rm -f serve.log
	"$@" 2>serve.log &
	server=$!
	await serve.log 'listening.*tcp://'
	ATTESA_BROKER=$(grep -o -m1 'tcp://[0-9.:]*' serve.log)
	export ATTESA_BROKER
}

stop() {
	kill "$server"
	wait "$server"
}

# main_job ATTESA waits for a class, and publishes a message of it.
main_job() {
	expect "a wait gets the value" $'42\nok' "$("$1" wait wkf --timeout 1m -- "$1" publish wkf.order.approved 42 ok)"
}

# leave_data ATTESA stores a retained message, and a durable wait whose requester has died.
leave_data() {
	"$1" publish --raw door/state open --retain
	rm -f armed
	"$1" wait job.done --durable --id job-7 -- sh -c "echo armed >armed" >/dev/null 2>&1 &
	local requester=$!
	await armed armed
	kill -KILL "$requester"
	wait "$requester" 2>/dev/null || true
}

# expect_data ATTESA WHAT finds both again.
expect_data() {
	expect "$2 keeps retained messages" open "$("$1" wait door.state --retained --timeout 1m)"
	"$1" publish job.done finished
	expect "$2 keeps durable waits" finished "$(timeout 60 "$1" wait job.done --durable --id job-7)"
}
