package waiting

import (
	"io"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// This file keeps --each from ending before all that the user has in mind have answered.
// It counts FILTERs, and nobody knows how many topics a wildcard stands for.

const nameEachTopic = "Name every topic that must answer, as in: attesa wait --each stat/plug1/POWER stat/plug2/POWER"

// checkEach refuses the FILTERs of an --each that one device could meet alone, or for another.
func checkEach(stderr io.Writer, texts []string, inOrder bool) error {
	var filters []class.Filter
	for _, text := range texts {
		filter, err := class.ParseFilter(text)
		if err != nil {
			return nil //nolint:nilerr // the request's parser reports it, with its likely spelling
		}
		filters = append(filters, filter)
	}
	if len(filters) == 1 && matchesSeveralTopics(filters[0]) {
		return exit.UsageError("--each counts FILTERs, so it would end at the first of the topics that %s matches.\n"+
			"%s\nIf any one will do, leave out --each.", terminal.ShellWord(texts[0]), nameEachTopic)
	}
	if inOrder { // each step takes a message of its own
		return nil
	}
	for i, filter := range filters {
		if earlier := slices.IndexFunc(filters[:i], filter.Overlaps); earlier >= 0 {
			return exit.UsageError("--each would count one message for both %s and %s.\n"+
				"%s\nIf one message may meet both, use all_of in --request.",
				terminal.ShellWord(texts[earlier]), terminal.ShellWord(texts[i]), nameEachTopic)
		}
	}
	if i := slices.IndexFunc(texts, showsWildcard); i >= 0 {
		terminal.Note(stderr, "warning: --each takes the first topic that matches %s for all of them. %s",
			terminal.ShellWord(texts[i]), nameEachTopic)
	}
	return nil
}

// matchesSeveralTopics is so of all dot notation, which matches everything below it.
func matchesSeveralTopics(filter class.Filter) bool {
	return strings.ContainsAny(filter.TopicFilter(), "+#")
}

// showsWildcard reports whether a valid filter has a wildcard as it was typed.
func showsWildcard(text string) bool {
	if strings.Contains(text, "/") {
		return strings.ContainsAny(text, "+#")
	}
	return slices.Contains(strings.Split(text, "."), "*")
}
