package wire

import (
	"errors"
	"io"
)

// RequestFile asks the client for the file of a LOAD DATA LOCAL. The reader is
// valid until the result ends; the session need not read it all.
func (r *Results) RequestFile(name string) (io.Reader, error) {
	c := r.conn
	if !c.has(capLocalFiles) {
		return nil, errNoLocalFiles
	}
	c.skipUpload()
	r.writeEnding(statusMoreResults)
	c.packets.write(append([]byte{headerLocalFile}, name...))
	if err := c.packets.flush(); err != nil {
		return nil, err
	}
	c.packets.retain() // the statement's text
	c.upload = &upload{packets: &c.packets}
	return c.upload, nil
}

// upload is a file on its way from the client: packets, up to an empty one.
type upload struct {
	packets *packets
	unread  []byte
	err     error
}

func (u *upload) Read(p []byte) (int, error) {
	if len(u.unread) == 0 && u.err == nil {
		u.unread, u.err = u.packets.read()
		switch {
		case errors.Is(u.err, io.EOF):
			u.err = io.ErrUnexpectedEOF // a cut connection must not look like the end of the file
		case u.err == nil && len(u.unread) == 0:
			u.err = io.EOF
		}
	}
	if u.err != nil {
		return 0, u.err
	}
	n := copy(p, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}

// skipUpload reads what is left of a file, since the client sends it all
// before it reads a reply. A failure stays in packets.readErr.
func (c *Conn) skipUpload() {
	if c.upload != nil {
		_, _ = io.Copy(io.Discard, c.upload)
		c.upload = nil
	}
}
