#!/usr/bin/env bash
# Uses the last commit as Go users do: through "go install", and from another module.
source "$(dirname "$0")/common.sh"

module=github.com/attesa-mqtt/attesa
git init --quiet --bare repository
git -C repository fetch --quiet --update-shallow "$checkout" HEAD:refs/tags/v0.999.0

# The module's URL leads to that repository. A module cache of its own, filled from
# the usual one, keeps the made-up version out of that; and the release's flags
# spare compiling the dependencies again.
GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
export GOPROXY GOPRIVATE=$module GOMODCACHE=$scratch/modules GOBIN=$scratch/bin GOFLAGS="-modcacherw -trimpath" CGO_ENABLED=0
export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1
export GIT_CONFIG_KEY_0=url.file://$scratch/repository.insteadOf GIT_CONFIG_VALUE_0=https://$module

go install "$module/cmd/attesa@latest"
expect "the installed program knows its version" "attesa v0.999.0" "$(bin/attesa --version)"
serve bin/attesa serve --listen 127.0.0.1:0
main_job bin/attesa

mkdir other
cp "$checkout/deploy/check/testdata/main.go" other
go -C other mod init example.com/other
go -C other get "$module/waiter/client@latest"
go -C other build
expect "another module waits through waiter/client" "[42 ok]" "$(other/other "$ATTESA_BROKER")"
stop
