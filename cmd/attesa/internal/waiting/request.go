package waiting

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// requestFlags are the flags of wait that say what to wait for.
type requestFlags struct {
	client.Request // the fields that one flag sets
	timeout        input.Duration
	hold, silent   input.Duration
	retained       bool
	merge          bool
	any, each      bool
	where, from    []string
	okWhere        []string
	failOn         []string
	failWhere      []string
	json           string
}

func (f *requestFlags) register(flags *pflag.FlagSet) {
	flags.Var(&f.timeout, "timeout", "give up after this long, with status 124")
	flags.StringArrayVar(&f.where, "where", nil,
		"the payload must pass `TEST`, such as state=ON, 'load<5' or 'faults lacks door'")
	flags.BoolVar(&f.merge, "merge", false, "test each field's latest value, for devices that send only what changed")
	flags.BoolVar(&f.retained, "retained", false, "let a stored retained message count too")
	flags.Var(&f.hold, "for", "a topic's messages must pass --where for this long, with none failing")
	flags.StringArrayVar(&f.from, "from", nil, "an earlier message of the same topic must have passed `TEST`")
	flags.Var(&f.silent, "silent", "end once a topic has had no message for this long")
	flags.BoolVar(&f.any, "any", false, "end at a message for any one FILTER")
	flags.BoolVar(&f.each, "each", false, "end once each FILTER has had a message")
	flags.BoolVar(&f.InOrder, "in-order", false, "with --each: a FILTER counts only after the one before it")
	flags.BoolVar(&f.Together, "together", false, "with --each: all must pass --where at one moment")
	flags.IntVar(&f.Need, "need", 0, "with --each: end once `N` of the FILTERs have had a message")
	flags.StringArrayVar(&f.failOn, "fail-on", nil, "end with status 1 at a message that matches `FILTER` and --where")
	flags.StringArrayVar(&f.failWhere, "fail-where", nil,
		"a `TEST` for failure alone, in place of a --where on the same path")
	flags.StringArrayVar(&f.okWhere, "ok-where", nil,
		"a `TEST` for success alone, in place of a --where on the same path")
	flags.StringVar(&f.json, "request", "",
		"send this `JSON` request, or the one in @FILE, for what the flags cannot say")
	flags.StringArrayVar(&f.Select, "select", nil, "print only the field at `PATH`; may be repeated")
	flags.BoolVar(&f.Raw, "raw", false, "print the payload's exact bytes")
	flags.BoolVar(&f.Follow, "follow", false, "print every match, until the timeout")
	flags.BoolVar(&f.Durable, "durable", false, "keep the wait through restarts; run again to collect it (needs --id)")
	flags.StringVar(&f.ID, "id", "", "name the wait `ID`")
}

// build returns the request, and the names of the conditions that mean failure.
func (f *requestFlags) build(cmd *cobra.Command, filters []string) (request []byte, failures []string, err error) {
	if err := f.check(cmd, filters); err != nil {
		return nil, nil, err
	}
	r := f.Request
	r.Timeout = time.Duration(f.timeout)
	if f.json != "" {
		given, err := readRequest(cmd, f.json)
		if err == nil {
			request, err = withFlags(given, r)
		}
		return request, nil, err
	}

	success, failure, err := f.conditions(cmd.ErrOrStderr(), filters)
	if err != nil {
		return nil, nil, err
	}
	r.Causes = len(f.failOn) > 0 && len(f.where) > 0 // for the hint that --where binds failure too
	for _, c := range failure {
		failures = append(failures, c.Name)
	}
	switch c := success[0]; {
	case f.each:
		r.AllOf = slices.Concat(success, failure)
	case f.any || failure != nil:
		r.AnyOf = slices.Concat(failure, success) // the earliest wins a tie
	default:
		r.Filters, r.Retained = c.Filters, c.Retained
		r.Where, r.Merge = c.Where, c.Merge
		r.From, r.For, r.Silent = c.From, c.For, c.Silent
	}
	request, err = json.Marshal(r)
	return request, failures, err
}

// conditions returns what success and failure look like. Failure is never timed.
func (f *requestFlags) conditions(stderr io.Writer, filters []string) (success, failure []client.Condition, err error) {
	both, bothErr := notation.ReadTests(stderr, "--where", f.where)
	from, fromErr := notation.ReadTests(stderr, "--from", f.from)
	ok, okErr := notation.ReadTests(stderr, "--ok-where", f.okWhere)
	failed, failedErr := notation.ReadTests(stderr, "--fail-where", f.failWhere)
	if err := cmp.Or(bothErr, fromErr, okErr, failedErr); err != nil {
		return nil, nil, err
	}

	succeeding := f.condition(both.Where(ok))
	succeeding.From = from.Where(nil)
	succeeding.For = time.Duration(f.hold)
	succeeding.Silent = time.Duration(f.silent)
	success = conditionsLike(succeeding, filters, f.any || f.each)

	failing := f.condition(both.Where(failed))
	failing.Name, failing.Failure = "failure: ", true
	if len(f.failOn) > 0 {
		failure = conditionsLike(failing, f.failOn, true)
	} else if len(failed) > 0 {
		failure = conditionsLike(failing, filters, f.any || f.each)
	}
	return success, failure, nil
}

// condition returns what success and failure have in common. One without tests has nothing to merge.
func (f *requestFlags) condition(where map[string]any) client.Condition {
	return client.Condition{Where: where, Merge: f.merge && len(where) > 0, Retained: f.retained}
}

// conditionsLike makes one condition of all the filters or, apart, one of each.
// Their names end in their filters, which is how a timeout says what is missing.
func conditionsLike(model client.Condition, filters []string, apart bool) []client.Condition {
	size := len(filters)
	if apart {
		size = 1
	}
	var conditions []client.Condition
	for group := range slices.Chunk(filters, size) {
		c := model
		c.Filters, c.Name = group, model.Name+strings.Join(group, " ")
		if len(c.Name) > wire.MaxIDLength {
			c.Name = model.Name + strconv.Itoa(len(conditions))
		}
		conditions = append(conditions, c)
	}
	return conditions
}
