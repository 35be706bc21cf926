// Package codec turns a client's bytes into checked packets, and the broker's
// answers into bytes, for MQTT 3.1, 3.1.1 and 5. It does no I/O and keeps no state.
//
// [Frame] finds where a packet ends. [Decode] has mochi's packets package read
// it, and applies every rule that needs no session. A [Peer] writes packets in
// the form and size that its client takes.
//
// What can be refused without ending the connection is left to the session: the
// length of a topic, and the syntax of a filter in an MQTT 5 SUBSCRIBE.
package codec
