// Package operating has the commands that show a running service and act on its clients.
package operating
