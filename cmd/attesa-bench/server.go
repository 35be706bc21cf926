package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A server is one of the programs under comparison.
type server struct {
	name        string // in flags
	title       string // in the report
	program     string
	versionFlag string
	protocol    protocol // nil if it has no waits
	maxQoS      byte
	// prepare returns the arguments that start it, and its address if that is known already.
	// With keys it is to speak TLS.
	prepare func(dir string, keys *keyPair) (args []string, address string, err error)
	// ready matches the line that it logs once it listens, and the address in that.
	ready  *regexp.Regexp
	synced syncedClients

	path    string   // of the program, once found
	running *process // if someone else has started it
}

// The names of the servers.
const (
	attesa    = "attesa"
	mosquitto = "mosquitto"
	nats      = "nats"
	etcd      = "etcd"
)

var servers = []server{{
	name: attesa, title: "Attesa", program: "attesa", versionFlag: "version", protocol: connectAttesa, maxQoS: 1,
	prepare: prepareAttesa,
	synced:  attesaSynced,
	ready:   regexp.MustCompile(`listening.* url="?(?:tcp|tls)://([\d.:]+)`),
}, {
	name: mosquitto, title: "Mosquitto", program: "mosquitto", versionFlag: "-h", protocol: connectMQTT, maxQoS: 1,
	prepare: prepareMosquitto,
	ready:   regexp.MustCompile(`mosquitto version \S+ running()`),
}, {
	name: nats, title: "NATS", program: "nats-server", versionFlag: "-v", protocol: connectNATS,
	prepare: arguments("--addr", "127.0.0.1", "--port", "-1"),
	ready:   regexp.MustCompile(`Listening for client connections on ([\d.:]+)`),
	synced:  jetStreamSynced,
}, {
	name: etcd, title: "etcd", program: "etcd", versionFlag: "--version",
	ready:  regexp.MustCompile(`serving (?:insecure client requests|client traffic insecurely)()`),
	synced: etcdSynced,
}}

// runs reports whether the server has what a workload needs, in one of the report's tables.
func (s *server) runs(w workload, table byte) bool {
	if w.synced != nil {
		return table == allSynced && s.running == nil && w.synced(&s.synced)
	}
	return s.protocol != nil && table <= min(s.maxQoS, w.maxQoS) && (!w.secure || s.canSecure())
}

func arguments(args ...string) func(string, *keyPair) ([]string, string, error) {
	return func(string, *keyPair) ([]string, string, error) { return args, "", nil }
}

// prepareAttesa gives it a store, which it has by default on any port but 0.
func prepareAttesa(dir string, keys *keyPair) (args []string, address string, err error) {
	args = []string{"serve", "--data-dir", filepath.Join(dir, "data")}
	if keys == nil {
		return append(args, "--listen", "127.0.0.1:0"), "", nil
	}
	file := filepath.Join(dir, "attesa.yaml")
	settings := fmt.Appendf(nil, "listeners: [{address: '127.0.0.1:0', tls: {cert: %q, key: %q}}]", keys.cert, keys.key)
	return append(args, "--config", file), "", os.WriteFile(file, settings, 0o600)
}

// canSecure is false for NATS, which greets in the clear, and for a server that runs already.
func (s *server) canSecure() bool { return s.name != nats && s.running == nil }

// With its defaults, Mosquitto takes 44 ms a round trip, sends 20 QoS 1
// messages at a time, and drops the end of a burst.
const mosquittoSettings = `listener %d 127.0.0.1
allow_anonymous true
set_tcp_nodelay true
max_inflight_messages 0
max_queued_messages 100000
connection_messages false
`

func prepareMosquitto(dir string, keys *keyPair) (args []string, address string, err error) {
	free, err := freeAddresses(1)
	if err != nil {
		return nil, "", err
	}
	file, port := filepath.Join(dir, "mosquitto.conf"), free[0].Port
	settings := fmt.Appendf(nil, mosquittoSettings, port)
	if keys != nil { // started by root, it would otherwise become a user who cannot read them
		settings = fmt.Appendf(settings, "certfile %s\nkeyfile %s\nuser root\n", keys.cert, keys.key)
	}
	return []string{"-c", file}, free[0].String(), os.WriteFile(file, settings, 0o600)
}

// freeAddresses are on loopback, for the servers that cannot take port 0 themselves.
func freeAddresses(n int) (addresses []*net.TCPAddr, _ error) {
	for range n {
		free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		defer free.Close()
		addresses = append(addresses, free.Addr().(*net.TCPAddr))
	}
	return addresses, nil
}

// find looks for the program beside this one, on PATH, and where Debian keeps servers.
func (s *server) find() bool {
	self, _ := os.Executable() // without it, the first place yields nothing
	for _, place := range []string{filepath.Join(filepath.Dir(self), s.program), s.program, "/usr/sbin/" + s.program} {
		if path, err := exec.LookPath(place); err == nil {
			s.path = path
			return true
		}
	}
	return false
}

func (s *server) version() string {
	if s.running != nil {
		return "attesa as it runs at " + s.running.address
	}
	out, _ := exec.Command(s.path, s.versionFlag).Output() // Mosquitto's help ends in status 3
	line, _, _ := strings.Cut(string(out), "\n")
	return cmp.Or(line, s.program)
}

// A process is a server that listens.
type process struct {
	address string
	pid     int
	tls     *tls.Config // for its clients, or nil
	// stop returns the end of its log.
	stop func() string
}

// tuning matches what must not reach a server, since defaults are what is measured.
var tuning = regexp.MustCompile(`^(ATTESA_\w*|ETCD_\w*|GOGC|GOMEMLIMIT|GOMAXPROCS|GODEBUG)=`)

// start starts the server afresh, with its files in dir. The context ends it too.
func (s *server) start(ctx context.Context, dir string, w workload) (*process, error) {
	if s.running != nil {
		return s.running, nil
	}
	var err error
	var keys *keyPair
	var trust *tls.Config
	if w.secure {
		keys, err = writeKeyPair(dir)
		if err != nil {
			return nil, err
		}
		trust = keys.client
	}
	prepare := s.prepare
	if w.synced != nil {
		prepare = s.synced.prepare
	}
	args, address, err := prepare(dir, keys)
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, s.path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), tuning.MatchString)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}

	var tail []string
	ready, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		for lines, seen := bufio.NewScanner(stderr), false; lines.Scan(); {
			tail = append(tail[max(0, len(tail)-9):], lines.Text())
			if match := s.ready.FindStringSubmatch(lines.Text()); match != nil && !seen {
				seen = true
				ready <- match[1]
			}
		}
	}()
	stop := func() string {
		kill()
		_ = cmd.Wait() // it was killed
		<-ended
		return strings.Join(tail, "\n")
	}
	select {
	case logged := <-ready:
		return &process{cmp.Or(address, logged), cmd.Process.Pid, trust, stop}, nil
	case <-ended:
	case <-time.After(patience):
	}
	return nil, fmt.Errorf("%s did not start:\n%s", s.path, stop())
}
