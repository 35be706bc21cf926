#!/usr/bin/env bash
# Builds static Linux binaries, with an archive and a .deb package of each, in dist/,
# and checks that everything compiles for macOS and Windows. Needs go, nfpm and GNU tar.
#
#   deploy/release.sh [VERSION]
#
# VERSION is like v1.2.3. Without it, the commit's tag serves, or else its time and hash.
# cpu.pprof guides the compiler; docs/internals/benchmarks.md has the command that remakes it.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
	echo "release.sh: $*" >&2
	exit 2
}

VERSION=${1:-$(git describe --tags --exact-match 2>/dev/null ||
	TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --abbrev=12 --format=v0.0.0-%cd.g%h)} ||
	fail "this is no git checkout, so name the version, as in: deploy/release.sh v1.2.3"
[[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]] || fail "'$VERSION' is not a version like v1.2.3 or v1.2.3-rc.1"
command -v nfpm >/dev/null || fail "nfpm is missing: go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0"

# Raspberry Pi OS calls itself armhf on ARMv6 boards too, and code for ARMv6 also runs on ARMv7.
export GOARM=6
export VERSION CGO_ENABLED=0 COMPLETION=dist/attesa.bash NOTICES=dist/THIRD-PARTY-NOTICES MANUAL=dist/manual
rm -rf dist
mkdir dist
go run -trimpath ./cmd/attesa completion bash >"$COMPLETION"
GOOS=linux deploy/notices.sh >"$NOTICES"

# The files that the manual links to. They travel with it, so that its links work without a checkout.
examples=(deploy/{*.service,gateway.yaml,node-red.json,line,mosquitto,nats})

# In the package the pages lie side by side, and those files under examples/.
cp -R docs "$MANUAL"
cp CHANGELOG.md "$MANUAL"
mkdir "$MANUAL/examples"
cp -R "${examples[@]}" "$MANUAL/examples"
sed -i -e 's|](\.\./deploy/|](examples/|g' -e 's|](deploy/|](examples/|g' -e 's|](docs/|](|g' \
	-e 's|](\.\./CHANGELOG|](CHANGELOG|g' "$MANUAL"/*.md
chmod -R u=rwX,go=rX "$MANUAL"

# archive NAME BINARY packs what a system without dpkg needs.
archive() {
	mkdir "dist/$1"
	cp "$2" "dist/$1/attesa"
	cp -R "$NOTICES" README.md CHANGELOG.md docs deploy/*.service deploy/{attesa,gateway}.yaml deploy/node-red.json "dist/$1"
	cp -R --parents "${examples[@]}" "dist/$1"
	tar --create --gzip --sort name --owner 0 --group 0 --numeric-owner --mode u=rwX,go=rX --file "dist/$1.tar.gz" --directory dist "$1"
	rm -r "dist/${1:?}"
}

for target in amd64:amd64:amd64 arm64:arm64:arm64 armv6:arm:armhf; do
	IFS=: read -r name go_arch debian_arch <<<"$target"
	binary=dist/attesa-linux-$name
	GOOS=linux GOARCH=$go_arch go build -trimpath -pgo deploy/cpu.pprof -ldflags "-s -w -X main.version=$VERSION" -o "$binary" ./cmd/attesa
	BINARY=$binary PACKAGE_ARCH=$debian_arch nfpm package --config deploy/debian/nfpm.yaml --packager deb --target dist/
	archive "attesa-${VERSION#v}-linux-$name" "$binary"
done
rm -r "$COMPLETION" "$MANUAL"

for target in darwin/arm64 windows/amd64; do
	GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath ./cmd/...
	echo "compiles for $target"
done

cd dist
sha256sum attesa* THIRD-PARTY-NOTICES >SHA256SUMS
ls -l
