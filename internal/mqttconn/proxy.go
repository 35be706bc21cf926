package mqttconn

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// A Proxy returns the proxy that leads to a broker, or nil for none.
type Proxy func(broker *url.URL) (*url.URL, error)

// ProxyFromEnvironment is the [Proxy] that HTTPS_PROXY names for TLS, HTTP_PROXY
// for a plain WebSocket, and otherwise ALL_PROXY. Loopback and NO_PROXY have none.
func ProxyFromEnvironment(broker *url.URL) (*url.URL, error) {
	env, chosen := httpproxy.FromEnvironment(), ""
	switch broker.Scheme {
	case "tls", "ssl", "mqtts", "wss":
		chosen = env.HTTPSProxy
	case "ws":
		chosen = env.HTTPProxy
	}
	env.HTTPSProxy = cmp.Or(chosen, os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	return env.ProxyFunc()(&url.URL{Scheme: "https", Host: broker.Host})
}

// dialThrough connects to address through an HTTP or SOCKS5 proxy.
func dialThrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	if via.Scheme == "http" || via.Scheme == "https" {
		return tunnel(ctx, via, address)
	}
	socks, err := proxy.FromURL(via, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

// tunnel asks an HTTP proxy to CONNECT.
func tunnel(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	dial, port := new(net.Dialer).DialContext, "80"
	if via.Scheme == "https" {
		dial, port = new(tls.Dialer).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), port)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := askToConnect(conn, via.User, address); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func askToConnect(conn net.Conn, login *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address}
	if login != nil {
		password, _ := login.Password()
		secret := base64.StdEncoding.EncodeToString([]byte(login.Username() + ":" + password))
		request.Header = http.Header{"Proxy-Authorization": {"Basic " + secret}}
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The buffer takes nothing of the tunnel, in which this side speaks first.
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %.100q", response.Status)
	}
	return nil
}
