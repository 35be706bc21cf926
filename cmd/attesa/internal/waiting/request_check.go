package waiting

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
)

// A flagRule relates one of wait's flags to others.
type flagRule struct {
	flag   string
	others []string
	advice string
}

var exclusions = []flagRule{
	{"json", []string{"raw"}, "choose one way to print"},
	{"select", []string{"raw"}, "print either fields or the whole payload"},
	{"each", []string{"any"}, "--any ends at the first FILTER met, and --each at the last"},
	{"each", []string{"follow", "count"}, "to follow several filters, use: attesa wait --any --follow a/x b/y"},
	{"in-order", []string{"together", "need"}, "a sequence needs every step, one after another"},
	{"silent", []string{"for", "from"}, "--silent has the time itself, and --where says which messages count as heard"},
	{"durable", []string{"follow", "count", "session"}, "a durable wait has one outcome"},
	{"session", []string{"id"}, "the session's NAME is its id"},
	{"request", []string{"where", "ok-where", "fail-where", "merge", "from"}, "say it in the JSON"},
	{"request", []string{"retained", "for", "silent", "any", "each", "fail-on"}, "say it in the JSON"},
}

// requirements name the flags of which one must be given too. The first is the usual one.
var requirements = []flagRule{
	{"for", []string{"where", "ok-where"}, "attesa wait door/front --where .=open --for 10m"},
	{"from", []string{"where", "ok-where"}, "attesa wait door/front --from .=open --where .=closed"},
	{"merge", []string{"where", "ok-where", "fail-where"}, "attesa wait washer --merge --where 'power<5' --for 2m"},
	{"in-order", []string{"each", "request"}, "attesa wait --each --in-order pump/on valve/open"},
	{"together", []string{"each", "request"}, "attesa wait --each --together guard/left guard/right --where .=shut"},
	{"need", []string{"each", "request"}, "attesa wait --each --need 2 smoke/a smoke/b smoke/c"},
}

// check refuses flags that make no sense together, in the command line's own words.
func (f *requestFlags) check(cmd *cobra.Command, filters []string) error {
	flags := cmd.Flags()
	given := func(name string) bool {
		flag := flags.Lookup(name)
		return flag != nil && flag.Changed && (flag.Value.Type() != "bool" || flag.Value.String() == "true")
	}
	for _, rule := range exclusions {
		if i := slices.IndexFunc(rule.others, given); i >= 0 && given(rule.flag) {
			return exit.UsageError("--%s does not combine with --%s; %s", rule.flag, rule.others[i], rule.advice)
		}
	}
	for _, rule := range requirements {
		if given(rule.flag) && !slices.ContainsFunc(rule.others, given) {
			return exit.UsageError("--%s goes with --%s, as in: %s", rule.flag, rule.others[0], rule.advice)
		}
	}
	if f.each {
		if err := checkEach(cmd.ErrOrStderr(), filters, f.InOrder); err != nil {
			return err
		}
	}
	switch {
	case f.json != "" && len(filters) > 0:
		return exit.UsageError(`--request takes the place of FILTER, ` +
			`as in: attesa wait --request '{"message_class":"wkf.order"}'`)
	case f.json == "" && len(filters) == 0:
		return exit.UsageError("say what to wait for, as in: attesa wait wkf.order --timeout 30s")
	case f.json == "" && f.Durable && f.ID == "":
		return exit.UsageError("--durable needs an --id to collect it by, " +
			"as in: attesa wait --durable --id order-42 wkf.order")
	case given("need") && (f.Need < 1 || f.each && f.Need > len(filters)):
		return exit.UsageError("--need must be from 1 to the number of FILTERs, " +
			"as in: attesa wait --each --need 2 smoke/a smoke/b smoke/c")
	}
	return input.CheckText(slices.Concat(filters, f.failOn, f.Select, []string{f.ID})...)
}
