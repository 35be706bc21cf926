// Package connect has the flags that find a waiter and log in, and gives a command its client.
package connect
