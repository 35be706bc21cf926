package mosquitto

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/base/certs"
	"github.com/attesa-mqtt/attesa/internal/base/textfile"
)

// readCertificates returns none for a file that cannot be read. If the YAML names
// that file, the check of the result says so.
func readCertificates(path string) []*x509.Certificate {
	text, _ := textfile.Read(path)
	all, _ := certs.Parse(text)
	return all
}

// carryChain finds the file from which Mosquitto completes the listener's chain,
// and reports the option that leads to it.
func (c *conf) carryChain(l *listener) (used *line) {
	cafile, capath := l.options["cafile"], l.options["capath"]
	chain := readCertificates(l.cert)
	if chain == nil {
		l.intermediates = cafile.path(c.home) // which does no harm, if it has none
		return cafile
	}
	files := []string{cafile.path(c.home)}
	entries, _ := os.ReadDir(capath.path(c.home)) // Mosquitto too passes over one that is not there
	for _, entry := range entries {
		files = append(files, filepath.Join(capath.path(c.home), entry.Name()))
	}
	var all []*x509.Certificate
	for _, file := range files {
		all = append(all, readCertificates(file)...)
	}
	needed := len(certs.Missing(chain, all))
	if needed == 0 {
		return nil
	}
	i := slices.IndexFunc(files, func(file string) bool {
		return len(certs.Missing(chain, readCertificates(file))) == needed
	})
	if i < 0 {
		capath.fail("certfile lacks intermediate CAs that are in several files here; append them to certfile")
		return capath
	}
	l.intermediates = files[i]
	if i == 0 {
		return cafile
	}
	return capath
}

// noteWeakSignatures speaks of a CA from the time when SHA-1 was OpenSSL's default.
func (c *conf) noteWeakSignatures(cafile *line) {
	weak := []x509.SignatureAlgorithm{x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1}
	cas := readCertificates(cafile.path(c.home))
	isStrong := func(ca *x509.Certificate) bool { return !slices.Contains(weak, ca.SignatureAlgorithm) }
	if cas != nil && !slices.ContainsFunc(cas, isStrong) {
		cafile.note("this is signed with SHA-1 or MD5; Attesa refuses the certificates that the CA has signed " +
			"that way, so issue those again with SHA-256")
	}
}
