package config

import (
	"strings"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Route is one entry of a bridge's send or receive: the topics that Filter selects,
// below one prefix here and another there. A prefix is whole levels, with no slash after the last.
type Route struct {
	Filter                    class.Filter
	LocalPrefix, RemotePrefix string
}

// Local returns the filter for the route's topics on this broker.
func (r Route) Local() class.Filter { return prefixFilter(r.LocalPrefix, r.Filter) }

// Remote returns the filter for them on the far broker.
func (r Route) Remote() class.Filter { return prefixFilter(r.RemotePrefix, r.Filter) }

// LocalFilters returns each route's [Route.Local].
func LocalFilters(routes []Route) (filters []class.Filter) {
	for _, r := range routes {
		filters = append(filters, r.Local())
	}
	return filters
}

func prefixFilter(prefix string, f class.Filter) class.Filter {
	if prefix == "" {
		return f
	}
	whole, _ := class.FromTopicFilter(prefix + "/" + f.TopicFilter()) // readRoute has checked it
	return whole
}

// readRoutes gives remotePrefix to those that name none.
func readRoutes(v value, c *Config, remotePrefix string) (routes []Route) {
	entries := only(v)
	if !v.isSection() {
		entries = v.oneOrMore()
	}
	for entry := range entries {
		r, ok := readRoute(entry, c, remotePrefix)
		switch {
		case !ok:
		case r.Local() == class.Filter{} || r.Remote() == class.Filter{}:
			entry.fail("with its prefix this is no topic filter")
		default:
			routes = append(routes, r)
		}
	}
	return routes
}

// readRoute takes a filter, or {filter: FILTER, local_prefix: …, remote_prefix: …}. With
// topic in place of filter, the spelling is always MQTT's.
func readRoute(v value, c *Config, remotePrefix string) (r Route, ok bool) {
	r.RemotePrefix = remotePrefix
	if !v.isSection() {
		r.Filter, ok = readFilter(v, c)
		return r, ok
	}
	s := v.section("filter", "topic", "local_prefix", "remote_prefix")
	filter := s.get("filter")
	topic := s.get("topic")
	local := s.get("local_prefix")
	switch {
	case filter.written() == topic.written():
		v.fail("expected one of filter and topic")
	case filter.written():
		r.Filter, ok = readFilter(filter, c)
	default:
		r.Filter, ok = readTopicFilter(topic, c)
	}
	r.LocalPrefix = readTopicPrefix(local)
	if r.LocalPrefix != "" && !c.Waiter.Prefix.IsMessage(r.LocalPrefix+"/") {
		local.fail(`topics under "$" and %q are never messages`, string(c.Waiter.Prefix))
	}
	if remote := s.get("remote_prefix"); remote.written() {
		r.RemotePrefix = readTopicPrefix(remote)
	}
	return r, ok
}

func readTopicPrefix(v value) string {
	if v.text() == "" {
		return ""
	}
	prefix := strings.TrimSuffix(v.text(), "/")
	if _, err := class.FromTopic(prefix); err != nil {
		v.fail(`expected the first levels of a topic, as in site/milan, with no "+" or "#"`)
		return ""
	}
	return prefix
}
