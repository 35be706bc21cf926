// Package mochihook puts the waiter inside a program's own mochi server:
//
//	err := server.AddHook(mochihook.New(server), nil)
//
// Clients then use the same protocol as with package broker. A wait is armed
// before its PUBACK leaves, and a message reaches the waits before its PUBACK
// and before any subscriber. What the program itself publishes counts too.
//
// Add it after any hook that rejects or changes publishes, and before Serve.
//
// There are no users. The server's access hooks decide who
// may send requests and read replies, but whoever may do both can wait for any message.
//
// Sessions, queues and retained messages stay mochi's, and so do its faults.
// docs/mochihook.md lists them, with the settings that avoid them.
package mochihook
