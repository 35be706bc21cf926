package mqttconn

import "errors"

// RootCause leaves out what differs between attempts to connect, such as the local port.
func RootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
