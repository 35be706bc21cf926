package operating

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// pageFlags belong to a command whose answer comes in pages.
type pageFlags struct {
	json  bool
	limit uint
}

func (f *pageFlags) register(flags *pflag.FlagSet, item string) {
	flags.BoolVar(&f.json, "json", false, "print each "+item+" as a line of JSON")
	flags.UintVar(&f.limit, "limit", 0, "stop after `N` "+item+"s")
}

// showPage fetches and prints one page. It returns how many items that had, and the cursor of the next.
type showPage func(cursor string, limit int) (items int, next string, err error)

// each has one page after another fetched and printed, so that a million items
// need no more memory than a few. It returns how many there were.
func (f *pageFlags) each(cmd *cobra.Command, show showPage) (shown uint, err error) {
	for cursor := ""; ; {
		limit := uint(wire.MaxPageLength)
		if f.limit > 0 {
			limit = min(limit, f.limit-shown)
		}
		items, next, err := show(cursor, int(limit))
		shown += uint(items)
		switch {
		case err != nil || next == "":
			return shown, err
		case f.limit > 0 && shown >= f.limit:
			terminal.Note(cmd.ErrOrStderr(), "stopped at --limit %d; there may be more", f.limit)
			return shown, nil
		}
		cursor = next
	}
}

// readAnswer reads what a list, explain or clients request returned.
func readAnswer[Answer any](text json.RawMessage, err error) (Answer, error) {
	var answer Answer
	if err != nil {
		return answer, err
	}
	var size struct {
		Truncated bool `json:"truncated"`
	}
	if json.Unmarshal(text, &size) == nil && size.Truncated {
		return answer, errors.New("the answer does not fit into one packet; raise the service's limits.max_packet_size")
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return answer, fmt.Errorf("the waiter's answer is unreadable: %w", err)
	}
	return answer, nil
}

// printJSON writes a line for each value.
func printJSON[T any](out io.Writer, values ...T) error {
	var lines []byte
	for _, value := range values {
		lines = append(append(lines, wire.JSON(value)...), '\n')
	}
	return terminal.Write(out, string(lines))
}
