// Package broker is the embedded MQTT broker, with a waiter inside.
//
// A connection's packets are handled in order. A request has armed its wait
// before the next is handled. A publish has reached the waits and every
// subscriber's queue before it is acknowledged, and with data_dir it has been
// stored. Nothing that delivers ever waits for the network.
//
// This package joins the packages under internal, and decides what a publish
// means. docs/internals/architecture.md draws them.
package broker
