// Package mqttconn is one outgoing MQTT connection. The bridges, the waiter on
// someone else's broker and the Go client are all made of it.
//
// A connection is never made again: its first failure ends its context, and no
// call blocks after that. Packets leave in the order of the calls, and messages
// are handled in the order of their arrival. It tells a slow link from a dead one
// by whether bytes move, and it skips a message that is too large instead of
// hanging up.
//
// It has three layers. [Conn] and [Sender] are what callers see, and have no type
// of an MQTT library. mqtt311 and mqtt5 speak the protocol, each through its paho.
// Below that, socket reads ahead, writes behind and watches the link.
package mqttconn
