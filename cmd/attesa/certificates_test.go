//go:build unix

package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func withCertificate(file string) string {
	return onFreePort + fmt.Sprintf("  - {address: '127.0.0.1:0', tls: {cert: %[1]q, key: %[1]q}}\n", file)
}

// expectOutput runs a command that must succeed.
func expectOutput(t *testing.T, pattern string, args ...string) {
	t.Helper()
	var out strings.Builder
	if status := run(t.Context(), args, nil, &out, &out); status != 0 ||
		!regexp.MustCompile(pattern).MatchString(out.String()) {
		t.Errorf("%v: status %d, and not %q in:\n%s", args, status, pattern, &out)
	}
}

func TestAnExpiredCertificateIsNamedEverywhereAndItsRenewalNeedsNoSignal(t *testing.T) {
	t.Parallel()
	ca := testbed.Authority(t)
	file := ca.Issue("old", testbed.Until(time.Now().Add(-time.Minute))).File
	s := serveFile(t, withCertificate(file)+"http: {address: '127.0.0.1:0'}")
	secure, web := s.Log.Await(t, `url=tls://(\S+)`)[1], s.Log.Await(t, `url=(http://\S+)`)[1]
	expectPage := func(path, pattern string) {
		t.Helper()
		response, err := http.Get(web + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); !regexp.MustCompile(pattern).Match(body) {
			t.Errorf("not %q in:\n%s", pattern, body)
		}
	}
	const expired = `listeners\[1\].tls.cert: the certificate expired at`
	const metric = `attesa_certificate_expiry_seconds\S+ `
	expectOutput(t, expired+`.*\n.* is valid, but has expired certificates`, "validate", s.file)
	expectOutput(t, expired, "status", "--broker", s.Address)
	expectPage("/metrics", metric+`-\d+\n`)
	expectPage("/healthz", `^[^\[]*$`) // which needs no login
	s.hangUp(expired)

	renewed := ca.Issue("127.0.0.1", testbed.WithoutSAN, testbed.Until(time.Now().AddDate(0, 0, 10)))
	if err := os.Rename(renewed.File, file); err != nil {
		t.Fatal(err)
	}
	s.Log.Await(t, "took up a renewed certificate")
	s.Log.Await(t, "needs renewing.*the certificate expires at")
	expectOutput(t, "the certificate expires at", "status", "--broker", "tls://"+secure, "--ca", ca.File)
	expectOutput(t, `the certificate expires at.*\n.* is valid\n`, "validate", s.file)
	expectPage("/metrics", metric+`86\d{4}\n`)
}

func TestAnImportedSiteServesTheIntermediateOfItsCAFile(t *testing.T) {
	root := testbed.Authority(t)
	issuing := root.Issue("issuing", testbed.AsAuthority)
	conf := fmt.Sprintf("allow_anonymous true\nlistener 1 127.0.0.1\ncafile %s\ncertfile %s\nkeyfile %[2]s\n",
		issuing.File, issuing.Issue("site").Alone().File)
	var yaml, notes strings.Builder
	run(t.Context(), []string{"import", testbed.File(t, "mosquitto.conf", conf)}, nil, &yaml, &notes)
	if !strings.Contains(notes.String(), "tls.legacy_ciphers") || strings.Contains(notes.String(), "cafile") {
		t.Errorf("the notes are:\n%s", &notes)
	}
	b := testbed.Start(t, strings.Replace(yaml.String(), `127.0.0.1:1"`, `127.0.0.1:0"`, 1))
	conn, err := tls.Dial("tcp", b.Address, root.Client(nil))
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}
