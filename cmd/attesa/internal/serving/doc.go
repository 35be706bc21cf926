// Package serving has the commands that run the service or work on its files. None is a client.
package serving
