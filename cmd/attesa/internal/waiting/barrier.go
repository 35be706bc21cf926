package waiting

import (
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// NewBarrierCommand returns "attesa barrier".
func NewBarrierCommand() *cobra.Command {
	var (
		request    client.Request
		timeout    input.Duration
		job        waitJob
		connection connect.Flags
	)
	cmd := &cobra.Command{
		Use:   "barrier NAME --parties N [flags]",
		Short: "Wait until N processes wait at the same barrier",
		Long: `Wait until N members are waiting at the barrier NAME and connected. Then all go
on together, and each prints the members' ids in the order they came. A member
that dies or times out stops counting, and on the embedded broker so does one
whose --id is used again at that barrier. Exit statuses are those of wait.`,
		Example: `  attesa barrier shift.start --parties 20 && ./run-line.sh
  attesa barrier rollout.ready --parties 3 --id "$(hostname)" --timeout 10m`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) != 1 || args[0] == "" || request.Parties < 1 {
				return exit.UsageError("give one NAME and the number of members, " +
					"as in: attesa barrier shift.start --parties 20")
			}
			if err := input.RefuseEmpty(cmd.Flags(), "id"); err != nil {
				return err
			}
			if err := input.CheckText(args[0], request.ID); err != nil {
				return err
			}
			request.Barrier, request.Timeout = args[0], time.Duration(timeout)
			job.request, err = json.Marshal(request)
			if err != nil {
				return err
			}
			return job.run(cmd, &connection)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&request.Parties, "parties", 0, "open when `N` members are waiting")
	flags.StringVar(&request.ID, "id", "", "this member's `ID`, which all members print")
	flags.Var(&timeout, "timeout", "give up after this long, with status 124")
	flags.BoolVar(&job.json, "json", false, "print the whole reply, as one line of JSON")
	connection.Register(flags)
	return cmd
}
