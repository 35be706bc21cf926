package mosquitto

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/spelling"
)

// A conf is a mosquitto.conf with the files that it includes, sorted by what
// each line belongs to.
type conf struct {
	home      string // the directory of the main file
	whole     *line  // stands for the main file
	global    *block
	fallback  *block // the listener options that stand before any listener
	listeners []*block
	bridges   []*block
	plugins   []*plugin
}

// A block is the options of a listener, of a bridge, or of the whole broker.
type block struct {
	start   *line
	options map[string]*line
	topics  []*line   // a bridge's
	plugins []*plugin // a listener's, or the whole broker's
}

func newBlock(start *line) *block { return &block{start: start, options: map[string]*line{}} }

// set lets a later line replace an earlier one, unless that loses a file of rules.
func (b *block) set(l *line) {
	switch earlier := b.options[l.key]; {
	case earlier == nil || earlier.value == l.value:
	case l.key == "acl_file" || l.key == "password_file":
		l.fail("%s names another; keep one of the two", earlier.place())
	default:
		earlier.note("replaced by %s", l.place())
	}
	b.options[l.key] = l
}

func readConf(r *report, path string) *conf {
	whole := &line{report: r, file: path}
	c := &conf{home: filepath.Dir(path), whole: whole, global: newBlock(whole), fallback: newBlock(whole)}
	c.readFile(path)
	return c
}

func (c *conf) readFile(path string) {
	lines, err := readLines(c.whole.report, path)
	if err != nil {
		(&line{report: c.whole.report, file: path}).fail("%v", err)
	}
	// Each file starts outside any listener and bridge.
	listener, bridge := c.fallback, (*block)(nil)
	for _, l := range lines {
		l.key, l.value = cutWord(l.value)
		l.key = cmp.Or(synonyms[l.key], l.key)
		o, known := options[l.key]
		switch {
		case !known && !isPluginLine(l.key):
			failUnknown(l)
		case l.value == "":
			l.fail("it has no value")
		case isPluginLine(l.key):
			c.readPluginLine(l, listener)
		case l.key == "include_dir":
			c.include(l)
		case l.key == "listener":
			listener = newBlock(l)
			c.listeners = append(c.listeners, listener)
		case l.key == "connection":
			bridge = newBlock(l)
			c.bridges = append(c.bridges, bridge)
		case o.scope == ofBridge && bridge == nil:
			l.fail(`this belongs to a bridge, below its "connection" line; is this file a mosquitto.conf?`)
		case o.refusal != "":
			l.fail("%s", o.refusal)
		case o.loss != "" && l.word() != o.harmless:
			l.note("%s", o.loss)
		case o.loss != "":
		default:
			c.place(l, o.scope, listener, bridge)
		}
	}
}

// place gives an option to the block that it belongs to.
func (c *conf) place(l *line, s scope, listener, bridge *block) {
	switch {
	case l.key == "topic":
		bridge.topics = append(bridge.topics, l)
	case s == ofBridge:
		bridge.set(l)
	case l.key == "port" || l.key == "bind_address":
		c.fallback.set(l)
	case l.key == "per_listener_settings" && l.isTrue() && c.hasGlobalSecurity():
		l.fail("this must come before allow_anonymous, password_file and acl_file")
	case s == ofBroker || s == ofSecurity && !c.perListener():
		c.global.set(l)
	case listener == c.fallback && len(c.listeners) > 0 && l.file != c.listeners[len(c.listeners)-1].start.file:
		l.fail(`no "listener" line stands above this in its file; move it below the listener that it is for`)
	default:
		listener.set(l)
	}
}

func (c *conf) perListener() bool { return c.global.options["per_listener_settings"].isTrue() }

func (c *conf) hasGlobalSecurity() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.global.options)), func(key string) bool {
		return options[key].scope == ofSecurity
	})
}

func (c *conf) include(l *line) {
	if l.file != c.whole.file {
		l.note("Mosquitto reads this in its main file only")
		return
	}
	dir := l.path(c.home)
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.fail("%v", err)
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Name()), strings.ToLower(b.Name())),
			cmp.Compare(a.Name(), b.Name()))
	})
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case filepath.Ext(path) != ".conf":
		case path == c.whole.file:
			l.fail("the directory holds this file itself")
		default:
			c.readFile(path)
		}
	}
}

var optionName = regexp.MustCompile(`^[A-Za-z][A-Za-z_0-9.-]{0,40}$`)

// failUnknown does not pass over a line, since it may be one that keeps somebody out.
func failUnknown(l *line) {
	meant, near := spelling.Closest(l.key, slices.Sorted(maps.Keys(options)))
	switch {
	case !optionName.MatchString(l.key):
		l.failToRead("expected an option's name, a space and its value; is this file a mosquitto.conf?")
	case near:
		l.fail("unknown option; did you mean %s?", meant)
	default:
		l.fail("unknown option, which may restrict access; remove it if it does not")
	}
}
