#!/bin/sh
# Takes one order from approval to its label: order.sh NUMBER.
# "go run ./deploy/line -stay" runs a service and devices to try it on.
set -eu
order=$1
message="{\"order\":$order}"

# Inside the lock, a command is refused once the lock is lost. It also expires with its wait.
if [ "${2-}" = pack ]; then
	for step in fill cap seal; do
		tries=1
		until attesa wait "stat/press/$step" --where "order=$order" --timeout 500ms \
			--publish "cmnd/press/$step" --payload "$message" >/dev/null; do
			[ $? = 124 ] && [ $tries -lt 3 ] || exit 1
			tries=$((tries + 1))
		done
		echo "order $order: $step is confirmed"
	done
	exit
fi

# A durable wait asks once, however often the script is restarted before the answer.
attesa wait order/approved --where "order=$order" --timeout 48h --durable --keep --id "approval-$order" \
	--publish order/submitted --payload "$message" >/dev/null
echo "order $order is approved"

attesa lock press -- sh "$0" "$order" pack

# The printers share a queue. Each could be: attesa work labels order/packed -- ./print-label.sh
attesa wait order/labelled --where "order=$order" --timeout 1m --publish order/packed --payload "$message" >/dev/null
echo "order $order is done"
attesa cancel --id "approval-$order" >/dev/null
