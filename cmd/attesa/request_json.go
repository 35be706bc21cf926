package main

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/internal/textfile"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// readRequest returns the JSON that --request gives or, after an @, names.
func readRequest(cmd *cobra.Command, argument string) (request object, err error) {
	content, source := []byte(argument), "--request"
	if path, named := strings.CutPrefix(argument, "@"); named {
		content, err = readInput(cmd, source, path)
		if err != nil {
			return nil, err
		}
		source += " " + argument
	}
	text, err := textfile.Decode(content)
	if err == nil {
		request, err = parseObject(text)
	}
	if err != nil {
		return nil, usageError("%s: %w\nGive one JSON object, as in --request '%s', "+
			"or a file that holds one, as in --request @door.json", source, err, `{"message_class":"wkf.order"}`)
	}
	return request, nil
}

// withFlags adds what the flags say to the JSON of --request. A flag beats a field.
func withFlags(request object, flags client.Request) ([]byte, error) {
	encoded, err := json.Marshal(flags)
	if err != nil {
		return nil, err
	}
	overrides := membersOf(encoded)
	for _, override := range overrides {
		request = slices.DeleteFunc(request, func(m member) bool { return m.Name == override.Name })
	}
	return append(overrides, request...).MarshalJSON()
}
