package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/attesa-mqtt/attesa/internal/base/textfile"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Overrides are settings from the command line or the environment. Each one
// that is not empty beats the file, and its paths are relative to the working
// directory.
type Overrides struct {
	Listen         []string // instead of the file's listeners or upstream
	AllowAnonymous *bool
	Prefix         string
	HTTP           string
	DataDir        string
	Upstream       string // a URL; instead of the file's listeners

	// Credentials for the upstream broker. Without one they are not used.
	Username      string
	Password      string
	PasswordFile  string // beats Password
	CA, Cert, Key string
}

// Load reads the configuration file at path, as [Parse] does. With an empty
// path there is no file, only the defaults and o.
func Load(path string, o Overrides) (*Config, error) {
	if path == "" {
		return Parse("", nil, o)
	}
	yaml, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parse(path, yaml, o)
}

// Parse checks a configuration and reads the files that it names, relative to
// name's directory. The error lists the faults, one a line, each with its
// file, line and key. It never quotes a password or a hash.
func Parse(name string, yaml []byte, o Overrides) (*Config, error) {
	text, err := textfile.Decode(yaml)
	if err != nil {
		return nil, fmt.Errorf("%s:1: %w; save the file as UTF-8", name, err)
	}
	return parse(name, text, o)
}

func parse(name string, text []byte, o Overrides) (*Config, error) {
	f := &file{name: name}
	root := f.root(text)
	if err := f.err(); err != nil {
		return nil, err // checking a part of the file would report faults that are none
	}
	c := f.config(root, o)
	if err := f.err(); err != nil {
		return nil, err
	}
	c.Certificates = f.certificates
	c.Warnings = f.warnings.sorted(name)
	return c, nil
}

func (f *file) config(root value, o Overrides) *Config {
	top := root.section("listeners", "upstream", "bridges", "allow_anonymous", "users", "everyone", "on_denied_publish",
		"waiter", "data_dir", "data_sync", "on_damaged_data", "http", "log", "limits")
	c := &Config{
		DataSync:            readDataSync(top.get("data_sync")),
		SetAsideDamagedData: top.get("on_damaged_data").oneOf("stop", "set_aside") == "set_aside",
		DropDeniedPublish:   top.get("on_denied_publish").oneOf("disconnect", "drop") == "drop",
		Log:                 readLog(top.get("log")),
	}
	c.DataDir, c.InMemory = readDataDir(top.get("data_dir").or("--data-dir", o.DataDir))

	var endpoints endpoints
	listeners, upstream := top.get("listeners"), top.get("upstream")
	entries, listed := listeners.list(), listeners.filled() && listeners.node.Kind == yaml.SequenceNode
	embedded := isEmbedded(listed, upstream, o)
	if none := listeners.given() && !listed && len(o.Listen) == 0; embedded && !none {
		c.Listeners = endpoints.readListeners(entries, f, o.Listen)
	}
	c.HTTP = endpoints.readHTTP(top.get("http"), o.HTTP)
	c.Limits = readLimits(top.get("limits"), c.servesTLS())
	c.Waiter = readWaiter(top.get("waiter"), o, !embedded)
	if !embedded {
		c.Upstream = readUpstream(upstream, o, c)
	}
	if !embedded && c.Upstream.JetStream != nil {
		c.leaveOutDataDir(top.get("data_dir").or("--data-dir", o.DataDir))
	}
	c.Bridges = readBridges(top.get("bridges"), c)

	anonymous := top.get("allow_anonymous")
	if o.AllowAnonymous != nil {
		anonymous = f.flag("--allow-anonymous", fmt.Sprint(*o.AllowAnonymous))
	}
	c.AllowAnonymous = anonymous.boolean()
	c.Users = readUsers(top.get("users"), top.get("everyone"), c, &endpoints)
	endpoints.checkAccess(c, top.get("users"), anonymous)
	return c
}

// isEmbedded chooses between listeners and upstream. A flag beats the file's choice.
func isEmbedded(hasListeners bool, upstream value, o Overrides) bool {
	switch {
	case len(o.Listen) > 0 && o.Upstream != "":
		upstream.file.flag("--listen", "").fail("with --upstream no broker is embedded, so nothing listens; " +
			"give only one of the two")
	case len(o.Listen) == 0 && o.Upstream == "" && hasListeners && upstream.given():
		upstream.fail("with upstream no broker is embedded, so nothing listens; remove either upstream or listeners")
	}
	return len(o.Listen) > 0 || o.Upstream == "" && !upstream.given()
}

func readDataDir(v value) (dir string, inMemory bool) {
	if v.is("none") {
		return "", true
	}
	switch text := v.text(); {
	case slices.ContainsFunc([]string{"off", "no", "false", "on", "yes", "true"}, v.is):
		v.fail("expected a directory, or none to keep everything in memory; a directory of this name is ./%s", text)
	case strings.HasPrefix(text, "~"), strings.HasPrefix(text, "$"):
		v.warn("%q is not expanded, so the data goes to %s; write the whole path", text[:1], v.path())
	}
	return v.path(), false
}

func readDataSync(v value) time.Duration {
	if v.is("always") {
		return 0
	}
	return v.durationOr("always")
}

const (
	defaultResultTTL = 30 * 24 * time.Hour
	// Upstream the waiter cannot see a requester leave, so waits must end by themselves.
	defaultUpstreamTimeout = 24 * time.Hour
)

func readWaiter(v value, o Overrides, upstream bool) Waiter {
	s := v.section("prefix", "default_timeout", "result_ttl")
	w := Waiter{Prefix: wire.DefaultPrefix, ResultTTL: cmp.Or(s.get("result_ttl").duration(), defaultResultTTL)}
	prefix := s.get("prefix").or("--prefix", o.Prefix)
	if text, ok := prefix.scalar(); ok && prefix.check(wire.CheckLevel(text)) {
		w.Prefix = wire.Prefix(text)
	}
	switch timeout := s.get("default_timeout"); {
	case !timeout.given() && upstream:
		w.DefaultTimeout = defaultUpstreamTimeout
	case !timeout.is("none"):
		w.DefaultTimeout = timeout.durationOr("none")
	}
	return w
}

func readLog(v value) Log {
	s := v.section("level", "format")
	levels := map[string]slog.Level{
		"debug": slog.LevelDebug,
		"info":  slog.LevelInfo,
		"warn":  slog.LevelWarn,
		"error": slog.LevelError,
	}
	return Log{
		Level: levels[cmp.Or(s.get("level").oneOf("debug", "info", "warn", "error"), "info")],
		JSON:  s.get("format").oneOf("text", "json") == "json",
	}
}
