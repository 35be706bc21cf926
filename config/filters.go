package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// readFilters reads filters that select messages.
func readFilters(v value, c *Config) []class.Filter { return filterList(v, c, readFilter) }

// readGrants reads filters that may also name the broker's own $… topics.
func readGrants(v value, c *Config) []class.Filter { return filterList(v, c, readGrant) }

func filterList(v value, c *Config, read func(value, *Config) (class.Filter, bool)) []class.Filter {
	entries := only(v)
	if !v.isSection() {
		entries = v.oneOrMore()
	}
	var filters []class.Filter
	for entry := range entries {
		if f, ok := read(entry, c); ok {
			filters = append(filters, f)
		}
	}
	return filters
}

func readFilter(v value, c *Config) (class.Filter, bool) {
	f, ok := readAnyFilter(v, c)
	return ofMessages(v, f, ok)
}

// readTopicFilter is readFilter for a text that is always in MQTT's spelling.
func readTopicFilter(v value, c *Config) (class.Filter, bool) {
	f, ok := readFilterText(v, c, class.FromTopicFilter)
	return ofMessages(v, f, ok)
}

func ofMessages(v value, f class.Filter, ok bool) (class.Filter, bool) {
	if ok && strings.HasPrefix(f.TopicFilter(), "$") {
		v.fail(`topics under "$" belong to the broker and are never messages`)
		return f, false
	}
	return f, ok
}

var foreignPlaceholder = regexp.MustCompile(`%[UC]|\$\{\w+\}`)

func readGrant(v value, c *Config) (class.Filter, bool) {
	f, ok := readAnyFilter(v, c)
	switch topics := f.TopicFilter(); {
	case foreignPlaceholder.MatchString(topics):
		v.warn("%q is plain text here; a user's name is %%u, and a client's id is %%c",
			foreignPlaceholder.FindString(topics))
	case strings.Contains(topics, "%c") && c.Upstream != nil:
		v.warn("with upstream the waiter sees no client ids, so %%c grants nothing and denies for every id")
	case strings.HasPrefix(topics, "$share/"):
		v.warn("a shared subscription is judged by its topics; name them without $share and the group")
	}
	return f, ok
}

// readAnyFilter takes a filter in either spelling, or {topic: FILTER}, which is
// always MQTT's.
func readAnyFilter(v value, c *Config) (class.Filter, bool) {
	parse := parseFilter
	if v.isSection() {
		s := v.section("topic")
		if len(v.node.Content) > 0 && !s.get("topic").written() {
			return class.Filter{}, false // an unknown key, which is a fault already
		}
		v, parse = s.get("topic"), class.FromTopicFilter
	} else if v.given() && v.node.Kind == yaml.ScalarNode {
		warnOfSpelling(v, v.node.Value)
	}
	return readFilterText(v, c, parse)
}

func readFilterText(v value, c *Config, parse func(string) (class.Filter, error)) (class.Filter, bool) {
	text, ok := v.scalar()
	if !ok && v.given() || !v.check(c.Limits.CheckTopic(text)) {
		return class.Filter{}, false
	}
	f, err := parse(text)
	if v.check(err) && c.Waiter.Prefix.Reserves(f.TopicFilter()) {
		v.fail("topics under %q are the service's own, and are never messages; "+
			"remove this (every user may already send requests and read its own replies)", string(c.Waiter.Prefix))
		return f, false
	}
	return f, err == nil
}

// parseFilter is class.ParseFilter without its refusal of $… topics.
func parseFilter(text string) (class.Filter, error) {
	rest, brokers := strings.CutPrefix(text, "$")
	if !brokers {
		return class.ParseFilter(text)
	}
	if strings.Contains(text, "/") {
		return class.FromTopicFilter(text)
	}
	f, err := class.ParseFilter(rest)
	if err != nil {
		return f, fmt.Errorf(`after the "$", %w`, err)
	}
	return class.FromTopicFilter("$" + f.TopicFilter())
}

// dottedNumber finds a version or an address whose dots have become levels.
var dottedNumber = regexp.MustCompile(`(?:[vV]\d+|(?:^|\.)\d+\.\d+\.\d+)\.\d+(?:\.|$)`)

// warnOfSpelling speaks of filters that are legal but seldom select what was meant.
func warnOfSpelling(v value, text string) {
	f, err := parseFilter(text)
	if err != nil {
		return
	}
	topics := f.TopicFilter()
	levels := strings.Split(topics, "/")
	switch dotted := !strings.Contains(text, "/"); {
	case dotted && dottedNumber.MatchString(text):
		meant := dottedNumber.ReplaceAllStringFunc(text, func(number string) string {
			inner := strings.Trim(number, ".")
			return strings.Replace(number, inner, strings.ReplaceAll(inner, ".", `\.`), 1)
		})
		if likely, err := parseFilter(meant); err == nil {
			v.warn("every dot starts a level, so this is %q; write that, or %q if the number is one level",
				topics, likely.TopicFilter())
		}
	case dotted && strings.HasSuffix(text, ".>"):
		v.warn(`">" is plain text here; %q already matches everything below it`, strings.TrimSuffix(text, ".>"))
	case !dotted && slices.Contains(levels, "*"):
		v.warn(`with slashes "*" is plain text; one level is "+", and all that is below is "#"`)
	case !dotted && strings.HasSuffix(text, "/"):
		v.warn("this matches only the topic that ends in a slash; all that is below it is %q", text+"#")
	}
}
