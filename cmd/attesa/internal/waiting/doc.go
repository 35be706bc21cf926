// Package waiting has the commands that scripts coordinate with: those that wait, publish and cancel.
package waiting
