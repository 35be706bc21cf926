// Package exit has the exit statuses, and the errors that end a command with one.
package exit
