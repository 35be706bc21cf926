package input

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// environmentAnnotation holds the name of the variable that can set a flag.
const environmentAnnotation = "environment"

// FromEnvironment lets ATTESA_<FLAG> set each named flag that the command line
// leaves out. The flag then counts as Changed. An empty variable is unset.
func FromEnvironment(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		variable := "ATTESA_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		flag := flags.Lookup(name)
		flag.Annotations = map[string][]string{environmentAnnotation: {variable}}
		flag.Usage += " [$" + variable + "]"
	}
}

// ApplyEnvironment sets the flags that [FromEnvironment] named.
func ApplyEnvironment(flags *pflag.FlagSet) error {
	var faults []error
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[environmentAnnotation] {
			if value := os.Getenv(variable); value != "" && !flag.Changed {
				if err := flags.Set(flag.Name, value); err != nil {
					faults = append(faults, fmt.Errorf("%s: %w", variable, err))
				}
			}
		}
	})
	return errors.Join(faults...)
}
