package main

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// requestFlags are the flags of wait that say what to wait for.
type requestFlags struct {
	client.Request // the fields that one flag sets
	timeout        duration
	retained       bool
	any, each      bool
	where          []string
	failOn         []string
	failWhere      []string
	json           string
}

func (f *requestFlags) register(flags *pflag.FlagSet) {
	flags.Var(&f.timeout, "timeout", "give up after this long, with status 124")
	flags.StringArrayVar(&f.where, "where", nil, "the payload must pass `TEST`: PATH =|!=|<|<=|>|>= VALUE, or a where object")
	flags.BoolVar(&f.retained, "retained", false, "let a stored retained message count too")
	flags.BoolVar(&f.any, "any", false, "end at a message for any one FILTER")
	flags.BoolVar(&f.each, "each", false, "end once each FILTER has had a message")
	flags.StringArrayVar(&f.failOn, "fail-on", nil, "end with status 1 at a message that matches `FILTER` and --where")
	flags.StringArrayVar(&f.failWhere, "fail-where", nil, "failure's `TEST`, in place of a --where on the same path")
	flags.BoolVar(&f.Durable, "durable", false, "keep the wait through restarts; run again to collect it (needs --id)")
	flags.StringVar(&f.ID, "id", "", "name the wait `ID`")
	flags.StringVar(&f.json, "request", "", "send this `JSON` request, for what the flags cannot say")
	flags.BoolVar(&f.Follow, "follow", false, "print every match, until the timeout")
	flags.BoolVar(&f.Raw, "raw", false, "print the payload's exact bytes")
}

// build returns the request, and the names of the conditions that mean failure.
func (f *requestFlags) build(cmd *cobra.Command, filters []string) (request []byte, failures []string, err error) {
	if err := f.check(cmd.Flags(), filters); err != nil {
		return nil, nil, err
	}
	r := f.Request
	r.Timeout = time.Duration(f.timeout)
	if f.json != "" {
		request, err = merge(f.json, r)
		return request, nil, err
	}
	tests, err := parseFieldTests("--where", f.where)
	if err != nil {
		return nil, nil, err
	}
	failTests, err := parseFieldTests("--fail-where", f.failWhere)
	if err != nil {
		return nil, nil, err
	}

	success := f.conditions(filters, f.any || f.each, "", tests.where(nil))
	var failure []client.Condition
	if len(f.failOn) > 0 {
		failure = f.conditions(f.failOn, true, "failure: ", tests.where(failTests))
	} else if len(failTests) > 0 {
		failure = f.conditions(filters, f.any, "failure: ", tests.where(failTests))
	}
	for _, c := range failure {
		failures = append(failures, c.Name)
	}
	switch {
	case f.each:
		r.AllOf = success
	case f.any || failure != nil:
		r.AnyOf = slices.Concat(failure, success) // the earliest wins a tie
	default:
		r.Filters, r.Where, r.Retained = filters, success[0].Where, f.retained
	}
	request, err = json.Marshal(r)
	return request, failures, err
}

func (f *requestFlags) check(flags *pflag.FlagSet, filters []string) error {
	given := func(name string) bool { return flags.Changed(name) && flags.Lookup(name).Value.String() != "false" }
	for _, rule := range []struct {
		flag     string
		excludes []string
		advice   string
	}{
		{"json", []string{"raw"}, "choose one way to print"},
		{"each", []string{"any"}, "--any ends at the first FILTER met, and --each at the last"},
		{"each", []string{"fail-on", "fail-where"}, "run a wait for each FILTER, each with its failure"},
		{"each", []string{"follow", "count"}, "to follow several filters, use: attesa wait --any --follow a/x b/y"},
		{"durable", []string{"follow", "count"}, "a durable wait has one outcome"},
		{"request", []string{"where", "retained", "any", "each", "fail-on", "fail-where"}, "say it in the JSON"},
	} {
		if i := slices.IndexFunc(rule.excludes, given); i >= 0 && given(rule.flag) {
			return usageError("--%s does not combine with --%s; %s", rule.flag, rule.excludes[i], rule.advice)
		}
	}
	switch {
	case f.json != "" && len(filters) > 0:
		return usageError(`--request takes the place of FILTER, as in: attesa wait --request '{"message_class":"wkf.order"}'`)
	case f.json == "" && len(filters) == 0:
		return usageError("say what to wait for, as in: attesa wait wkf.order --timeout 30s")
	case f.json == "" && f.Durable && f.ID == "":
		return usageError("--durable needs an --id to collect it by, as in: attesa wait --durable --id order-42 wkf.order")
	}
	return checkText(slices.Concat(filters, f.failOn, []string{f.ID})...)
}

// conditions makes one condition of all the filters or, apart, one of each.
// They are named for their filters, which is how a timeout says what is missing.
func (f *requestFlags) conditions(filters []string, apart bool, label string, tests map[string]any) []client.Condition {
	size := len(filters)
	if apart {
		size = 1
	}
	var conditions []client.Condition
	for group := range slices.Chunk(filters, size) {
		name := label + strings.Join(group, " ")
		if len(name) > wire.MaxIDLength {
			name = label + strconv.Itoa(len(conditions))
		}
		conditions = append(conditions, client.Condition{Name: name, Filters: group, Where: tests, Retained: f.retained})
	}
	return conditions
}

// merge adds what the flags say to the JSON of --request. A flag beats a field.
func merge(text string, flags client.Request) ([]byte, error) {
	request, err := parseObject(text)
	if err != nil {
		return nil, usageError("--request: %w\nGive one JSON object, as in: attesa wait --request '%s'", err, `{"message_class":"wkf.order"}`)
	}
	encoded, err := json.Marshal(flags)
	if err != nil {
		return nil, err
	}
	overrides := gjson.ParseBytes(encoded)
	var members []string
	for name, value := range overrides.ForEach {
		members = append(members, name.Raw+":"+value.Raw)
	}
	for name, value := range request.ForEach {
		if !overrides.Map()[name.Str].Exists() {
			members = append(members, name.Raw+":"+value.Raw)
		}
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}
