// Package repeats refuses a command line in which a flag would silently replace itself.
package repeats

import (
	"fmt"

	"github.com/spf13/pflag"
)

// Check refuses args if they give different values to a flag that holds only one.
// It changes no flag. Its error quotes no value, which may be a secret.
func Check(flags *pflag.FlagSet, args []string) error {
	reader := pflag.NewFlagSet("", pflag.ContinueOnError)
	reader.AddFlagSet(flags)
	given := map[string]string{}
	return reader.ParseAll(args, func(flag *pflag.Flag, value string) error {
		_, isList := flag.Value.(pflag.SliceValue)
		if earlier, repeated := given[flag.Name]; repeated && !isList && earlier != value {
			return fmt.Errorf("--%s takes one value, and is given different ones; keep the one that you mean",
				flag.Name)
		}
		given[flag.Name] = value
		return nil
	})
}
