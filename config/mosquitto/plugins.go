package mosquitto

// This file takes the plugins that come with Mosquitto 2.1, which read the same
// password and ACL files as the options of those names.

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// The kinds of plugin that are known. The first two are also the option that names their file.
const (
	passwordPlugin = "password_file"
	aclPlugin      = "acl_file"
	sqlitePlugin   = "persist_sqlite"
)

type plugin struct {
	start *line
	kind  string // empty if it is not known
	name  string // that plugin_load gave it
	file  *line
	scope *block // the listener, or the global block; nil until a plugin_use
}

func isPluginLine(key string) bool {
	return strings.HasPrefix(key, "auth_opt_") || strings.HasPrefix(key, "plugin_opt_") ||
		slices.Contains([]string{"plugin", "auth_plugin", "global_plugin", "plugin_load", "plugin_use"}, key)
}

func (c *conf) readPluginLine(l *line, listener *block) {
	switch l.key {
	case "plugin_load":
		name, library := cutWord(l.value)
		c.loadPlugin(&plugin{start: l, name: name}, library)
	case "plugin", "auth_plugin", "global_plugin":
		p := &plugin{start: l, scope: c.global}
		if l.key != "global_plugin" && c.perListener() {
			p.scope = listener
		}
		c.loadPlugin(p, l.value)
	case "plugin_use":
		i := slices.IndexFunc(c.plugins, func(p *plugin) bool { return p.name == l.word() })
		if i < 0 {
			l.fail("no plugin_load above this has that name")
			return
		}
		listener.plugins = append(listener.plugins, c.plugins[i])
	default:
		c.readPluginOption(l)
	}
}

func (c *conf) loadPlugin(p *plugin, library string) {
	name := path.Base(strings.ReplaceAll(library, `\`, "/"))
	switch name = strings.TrimSuffix(name, path.Ext(name)); name {
	case "mosquitto_" + passwordPlugin, "mosquitto_" + aclPlugin, "mosquitto_" + sqlitePlugin:
		p.kind = strings.TrimPrefix(name, "mosquitto_")
	default:
		p.start.fail("%s", noPlugins)
	}
	c.plugins = append(c.plugins, p)
	if p.scope != nil {
		p.scope.plugins = append(p.scope.plugins, p)
	}
}

// readPluginOption gives an option to the last plugin.
func (c *conf) readPluginOption(l *line) {
	p := &plugin{}
	if len(c.plugins) > 0 {
		p = c.plugins[len(c.plugins)-1]
	}
	_, option, _ := strings.Cut(l.key, "_opt_")
	switch {
	case p.kind == "":
		l.fail("%s", noPlugins)
	case p.kind == sqlitePlugin:
	case option != p.kind:
		l.fail("unknown option, which may restrict access; remove it if it does not")
	case p.file != nil:
		l.fail("%s names another; keep one of the two", p.file.place())
	default:
		p.file = l
	}
}

func (c *conf) findPlugin(kind string) *plugin {
	if i := slices.IndexFunc(c.plugins, func(p *plugin) bool { return p.kind == kind }); i >= 0 {
		return c.plugins[i]
	}
	return nil
}

// securityFile returns the line that names a listener's password or ACL file, as an option or for a plugin.
func (c *conf) securityFile(kind string, listener, security *block) *line {
	file := security.options[kind]
	for _, p := range slices.Concat(c.global.plugins, listener.plugins) {
		switch {
		case p.kind != kind:
		case p.file == nil:
			p.start.fail("it needs plugin_opt_%s", kind)
		case file != nil && file.path(c.home) != p.file.path(c.home):
			p.file.fail("%s names another for the same listener; merge the two", file.place())
		default:
			file = cmp.Or(file, p.file)
		}
	}
	return file
}
