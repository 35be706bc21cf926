package mosquitto

import "cmp"

// carryTLS reports whether the listener is still carried over.
func (c *conf) carryTLS(l *listener) bool {
	o := l.options
	cert, key := o["certfile"], o["keyfile"]
	switch {
	case cert == nil && key == nil && o["psk_hint"] != nil:
		l.start.note("left out; Attesa has no TLS-PSK")
		o["psk_hint"].note("Attesa has no TLS-PSK; give these clients passwords or certificates")
		return false
	case cert == nil && key == nil:
		for _, key := range []string{
			"cafile", "capath", "crlfile", "require_certificate", "use_identity_as_username", "use_subject_as_username",
		} {
			o[key].note("this does nothing without certfile and keyfile")
		}
		return true
	case cert == nil || key == nil:
		cmp.Or(cert, key).fail("TLS needs both certfile and keyfile")
		return false
	}
	l.cert, l.key = cert.path(c.home), key.path(c.home)
	o["psk_hint"].note("Attesa has no TLS-PSK; give these clients passwords or certificates")
	cert.note("devices that offer only RSA key exchange, or CBC with SHA-256, as some ESP8266 libraries do, " +
		"need tls.legacy_ciphers: true")
	completing := c.carryChain(l)

	if o["require_certificate"].isTrue() {
		return c.carryClientCertificates(l)
	}
	if o["use_identity_as_username"].isTrue() || o["use_subject_as_username"].isTrue() {
		l.start.note("left out, since it takes names from certificates without require_certificate, " +
			"and so admits nobody")
		return false
	}
	for _, key := range []string{"cafile", "capath", "crlfile"} {
		if o[key] != completing {
			o[key].note("not needed, since clients show no certificate")
		}
	}
	return true
}

func (c *conf) carryClientCertificates(l *listener) bool {
	o := l.options
	required := o["require_certificate"]
	switch {
	case o["use_identity_as_username"].isTrue():
		required.note("a certificate's common name must now be listed under users; " +
			"add those that no ACL or password file names")
	case o["use_subject_as_username"].isTrue():
		o["use_subject_as_username"].fail("Attesa names a user by the common name alone, " +
			"which two subjects can share; change to use_identity_as_username")
	case l.passwords != nil:
		required.fail("Attesa would admit these clients by certificate, and ask for no password; " +
			"if that will do, add use_identity_as_username true")
	case l.anonymous:
		required.note("each client is now the user that its certificate's common name gives, " +
			"which must be listed under users")
	default:
		return true // it admits nobody, which the caller says
	}
	o["crlfile"].fail("Attesa reads no revocation list, so revoked certificates would log in; " +
		"remove their users from the ACL and password files, and then this line")
	if o["cafile"] == nil {
		required.fail("Attesa needs the clients' CAs in one PEM file; name it as cafile")
		return false
	}
	o["capath"].note("not carried over; add its certificates to cafile")
	c.noteWeakSignatures(o["cafile"])
	l.clientCA = o["cafile"].path(c.home)
	l.anonymous = false
	l.passwords = nil
	return true
}
