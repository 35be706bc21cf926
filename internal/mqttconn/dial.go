package mqttconn

import (
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"strings"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

// Dial makes the network connection to a broker. ctx cannot call off a WebSocket's.
func Dial(ctx context.Context, u *url.URL, secure *tls.Config, timeout time.Duration) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: timeout}
	switch {
	case strings.HasPrefix(u.Scheme, "ws"):
		return mqtt.NewWebsocket(u.String(), secure, timeout, nil, nil)
	case u.Scheme == "tls" || secure != nil:
		return (&tls.Dialer{NetDialer: dialer, Config: secure}).DialContext(ctx, "tcp", u.Host)
	default:
		return dialer.DialContext(ctx, "tcp", u.Host)
	}
}
