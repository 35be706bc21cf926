package mqttconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/attesa-mqtt/attesa/internal/base/certs"
)

// Dial makes the network connection to a broker. ctx cannot call off a WebSocket's.
func Dial(ctx context.Context, u *url.URL, secure *tls.Config, timeout time.Duration) (net.Conn, error) {
	secure = certs.ForServer(secure, u.Hostname())
	dialer := &net.Dialer{Timeout: timeout}
	switch {
	case isWebSocket(u):
		return mqtt.NewWebsocket(u.String(), secure, timeout, nil, nil)
	case u.Scheme == "tls" || secure != nil:
		return (&tls.Dialer{NetDialer: dialer, Config: secure}).DialContext(ctx, "tcp", u.Host)
	default:
		return dialer.DialContext(ctx, "tcp", u.Host)
	}
}

func isWebSocket(u *url.URL) bool { return strings.HasPrefix(u.Scheme, "ws") }

// dial is [Dial], through the options' proxy if there is one for u.
func (o *Options) dial(ctx context.Context, u *url.URL) (net.Conn, error) {
	timeout := o.Limits().ConnectTimeout
	if o.Proxy == nil {
		return Dial(ctx, u, o.TLS, timeout)
	}
	via, err := o.Proxy(u)
	switch {
	case err != nil:
		return nil, err
	case via == nil:
		return Dial(ctx, u, o.TLS, timeout)
	case isWebSocket(u):
		secure := certs.ForServer(o.TLS, u.Hostname())
		return mqtt.NewWebsocket(u.String(), secure, timeout, nil, &mqtt.WebsocketOptions{Proxy: http.ProxyURL(via)})
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := dialThrough(ctx, via, u.Host)
	if err != nil {
		return nil, fmt.Errorf("the proxy %s: %w", via.Host, err)
	}
	if o.TLS == nil {
		return conn, nil
	}
	config := certs.ForServer(o.TLS, u.Hostname()).Clone()
	config.ServerName = cmp.Or(config.ServerName, u.Hostname())
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}
