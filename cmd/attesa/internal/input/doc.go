// Package input reads what a command is given: arguments, variables and files.
package input
