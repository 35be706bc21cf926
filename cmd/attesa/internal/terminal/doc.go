// Package terminal writes for people: notes, tables and text that cannot control their terminal.
// It also lets a signal end a command that is blocked on standard input or output.
package terminal
