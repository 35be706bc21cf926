#!/bin/sh
# Prints the licences and notices of all that is compiled into attesa, for the
# GOOS and GOARCH in force. Whoever passes the binary on must pass these on too.
set -eu
cd "$(dirname "$0")/.."
export LC_ALL=C

# notices_in DIRECTORY lists its files of that kind.
notices_in() {
	find "$1/" -maxdepth 1 -type f ! -name '*.go' \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \
		-o -iname 'patents*' -o -iname 'e[dp]l-v*' \) | sort
}

# section TITLE DIRECTORY prints those files.
section() {
	notices_in "$2" | while read -r file; do
		printf '\n\n==== %s: %s ====\n\n' "$1" "${file##*/}"
		cat "$file"
	done
}

# required_section is for a module's top directory, which must have one.
required_section() {
	[ -n "$(notices_in "$2")" ] || {
		echo "notices.sh: $1 has no licence in $2" >&2
		exit 1
	}
	section "$@"
}

# A line for each package of another module: the module, its directory, and the package's.
packages=$(go list -deps -f '{{if .Module}}{{if not .Module.Main}}{{.Module.Path}} {{.Module.Version}}|{{.Module.Dir}}|{{.Dir}}{{end}}{{end}}' ./cmd/attesa)

echo "The attesa program contains the software below. The source of each Go module is"
echo "at the address that is its name, and \"go mod download NAME@VERSION\" fetches it."
required_section "Go $(go env GOVERSION)" "$(go env GOROOT)"

# Code that a module took from elsewhere can have its own licence, in any directory above a package.
printf '%s\n' "$packages" | while IFS='|' read -r module top directory; do
	echo "$module|$top|"
	while [ "${#directory}" -gt "${#top}" ]; do
		echo "$module|$top|${directory#"$top"/}"
		directory=${directory%/*}
	done
done | sort -u | while IFS='|' read -r module top below; do
	if [ -z "$below" ]; then
		required_section "$module" "$top"
	else
		section "$module, $below" "$top/$below"
	fi
done
