package web

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/url"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// maxFormParts bounds a multipart form, as net/url bounds any other.
const maxFormParts = 10_000

// readForm returns the fields of a form in either of its encodings.
func readForm(contentType string, body []byte) (url.Values, *wire.Error) {
	// any other is taken for the usual one
	if kind, parameters, _ := mime.ParseMediaType(contentType); kind == "multipart/form-data" {
		return readParts(body, parameters["boundary"])
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if bytes.HasPrefix(body, []byte("{")) || bytes.HasPrefix(body, []byte("[")) {
		return nil, wire.Errorf(wire.BadRequest,
			"the body looks like JSON, not like a form such as a=1&b=2; leave out form=true")
	}
	return readQuery(string(body), "the form")
}

// readParts leaves out attached files, which are no fields.
func readParts(body []byte, boundary string) (url.Values, *wire.Error) {
	if !bytes.Contains(body, []byte("--"+boundary+"--")) { // a cut in a part's header would pass for the end
		return nil, wire.Errorf(wire.BadRequest,
			"the form cannot be read: it is cut short, or its boundary is not that of Content-Type")
	}
	fields, parts := url.Values{}, multipart.NewReader(bytes.NewReader(body), boundary)
	for range maxFormParts {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a form that breaks off
			return fields, checkText(fields, "the form")
		}
		if err == nil && part.FileName() == "" {
			var text []byte
			text, err = io.ReadAll(part)
			fields.Add(part.FormName(), string(text))
		}
		if err != nil {
			return nil, wire.Errorf(wire.BadRequest, "the form cannot be read: %v", err)
		}
	}
	return nil, wire.Errorf(wire.Limit, "the form has %d parts or more", maxFormParts)
}
