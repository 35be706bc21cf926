package waiting

import (
	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
)

const waitHelp = `Wait for the next message that matches every FILTER, and print its value, one
element a line. A FILTER in dot notation (wkf.order, door.*.opened) matches all
below it too; one with a slash is an MQTT topic filter.

To cause the message yourself, use --publish or COMMAND. Even the quickest answer
is then seen. A device that is offline is not given the message after --timeout.

Exit status: 0 matched, 1 a failure condition matched, 2 bad usage or rejected,
3 no broker, no waiter or interrupted, 4 cancelled, 5 COMMAND failed, 124 timeout.`

const waitExamples = `  attesa wait wkf.order --timeout 30s
  attesa wait stat/pump/POWER --where .=ON --timeout 5s --publish cmnd/pump/POWER --payload ON
  attesa wait tele/washer/SENSOR --from 'ENERGY.Power>100' --where 'ENERGY.Power<5' --for 2m
  attesa wait 'tele/+/SENSOR' --silent 15m
  attesa wait job.done --fail-on job.failed --where id=4711 -- ./start-job.sh 4711
  attesa wait --each --retained gw1/status gw2/status --where .=online
  attesa wait --follow 'door.*.opened' --json
  attesa wait --follow --session labels order.packed --select id
  attesa wait --durable --id order-42 wkf.order.approved --where 0=42 --timeout 48h`

// NewWaitCommand returns "attesa wait".
func NewWaitCommand() *cobra.Command {
	var (
		request    requestFlags
		job        waitJob
		connection connect.Flags
	)
	cmd := &cobra.Command{
		Use:               "wait FILTER... [flags] [-- COMMAND...]",
		Short:             "Wait for the next matching message, and print its value",
		Long:              waitHelp,
		Example:           waitExamples,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, filters []string) (err error) {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				filters, job.trigger.command = filters[:dash], filters[dash:]
				if len(job.trigger.command) == 0 {
					return exit.UsageError("name a COMMAND after --, as in: attesa wait job.done -- ./start-job.sh")
				}
			}
			err = input.RefuseEmpty(cmd.Flags(), "id", "session", "request", "publish", "payload-file")
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("count") && job.count < 1 {
				return exit.UsageError("--count must be at least 1, as in: attesa wait door.opened --count 3")
			}
			request.Follow = request.Follow || job.count > 0
			job.raw = request.Raw
			job.failureBound = len(request.failOn) > 0 && len(request.where) > 0
			job.request, job.failures, err = request.build(cmd, filters)
			if err != nil {
				return err
			}
			return job.run(cmd, &connection)
		},
	}
	flags := cmd.Flags()
	request.register(flags)
	flags.BoolVar(&job.detach, "detach", false,
		"with --durable: exit once it is armed; the same command without this collects")
	flags.BoolVar(&job.keep, "keep", false, "with --durable: leave the outcome in place after printing it")
	flags.StringVar(&job.session, "session", "",
		"with --follow: let matches queue up under `NAME` while the command is not running")
	flags.IntVar(&job.count, "count", 0, "follow, and stop after `N` matches")
	flags.BoolVar(&job.json, "json", false, "print the whole reply, as one line of JSON")
	job.trigger.register(flags)
	connection.Register(flags)
	return cmd
}
