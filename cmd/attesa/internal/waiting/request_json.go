package waiting

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/internal/base/textfile"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// readRequest returns the JSON that --request gives or, after an @, names.
func readRequest(cmd *cobra.Command, argument string) (request notation.Object, err error) {
	content, source := []byte(argument), "--request"
	if path, named := strings.CutPrefix(argument, "@"); named {
		content, err = input.Read(cmd, source, path)
		if err != nil {
			return nil, err
		}
		source += " " + argument
	}
	text, err := textfile.Decode(content)
	if err == nil {
		request, err = notation.ParseObject(text)
	}
	if err != nil {
		return nil, exit.UsageError("%s: %w\nGive one JSON object, as in --request '%s', "+
			"or a file that holds one, as in --request @door.json", source, err, `{"message_class":"wkf.order"}`)
	}
	return request, nil
}

// withFlags adds what the flags say to the JSON of --request. A flag beats a field.
func withFlags(request notation.Object, flags client.Request) ([]byte, error) {
	encoded, err := json.Marshal(flags)
	if err != nil {
		return nil, err
	}
	overrides := notation.MembersOf(encoded)
	for _, override := range overrides {
		request = slices.DeleteFunc(request, func(m notation.Member) bool { return m.Name == override.Name })
	}
	return append(overrides, request...).MarshalJSON()
}
