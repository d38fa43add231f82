package wire

import (
	"errors"
	"fmt"
	"io"
)

// The first byte of a command.
const (
	comQuit            = 0x01
	comInitDatabase    = 0x02
	comQuery           = 0x03
	comFieldList       = 0x04
	comStatistics      = 0x09
	comPing            = 0x0e
	comChangeUser      = 0x11
	comPrepare         = 0x16
	comExecute         = 0x17
	comSendLongData    = 0x18
	comCloseStatement  = 0x19
	comResetStatement  = 0x1a
	comSetOption       = 0x1b
	comFetch           = 0x1c
	comResetConnection = 0x1f
)

// maxValues bounds the parameters and attributes of one command.
const maxValues = 1<<16 - 1

// serveCommand reads one command and answers it. An error ends the connection.
func (c *Conn) serveCommand() error {
	c.packets.sequence = 0
	packet, err := c.packets.read()
	if err != nil {
		return err
	}
	if c.command.Err() != nil {
		if c.lifetime.Err() != nil {
			return ErrConnectionClosed
		}
		c.renewCommandContext()
	}
	c.activity.Add(1)
	err = c.dispatch(packet)
	c.activity.Add(1)
	c.bindings.release()
	c.packets.shrink()
	return err
}

func (c *Conn) dispatch(packet []byte) error {
	d := &decoder{rest: packet}
	var err error
	switch d.byte() {
	case comQuery:
		err = c.query(d)
	case comExecute:
		err = c.execute(d)
	case comPrepare:
		err = c.prepare(string(d.rest))
	case comFetch:
		err = c.fetch(d)
	case comResetStatement:
		err = c.acknowledge(c.resetStatement(d))
	case comPing:
		err = c.acknowledge(nil)
	case comInitDatabase:
		err = c.acknowledge(c.session.Use(c.command, string(d.rest)))
	case comResetConnection:
		c.closeStatements()
		err = c.acknowledge(c.session.Reset(c.command))
	case comSetOption:
		err = c.setOption(d)
	case comFieldList:
		err = c.listFields(d)
	case comStatistics:
		c.writeStatistics()
	case comSendLongData:
		c.receiveLongData(d)
		return nil
	case comCloseStatement:
		c.closeStatement(uint32(d.uint(4)))
		return nil
	case comChangeUser:
		return c.changeUser(d)
	case comQuit:
		return io.EOF
	default:
		err = errUnknownCommand
	}
	return c.reply(err)
}

// reply completes and sends the answer to a command that returned err.
func (c *Conn) reply(err error) error {
	if err != nil && errors.Is(err, ErrHangUp) {
		return ErrHangUp
	}
	if c.skipUpload(); c.packets.readErr != nil {
		return c.packets.readErr
	}
	c.results.finish(err)
	return c.packets.flush()
}

// acknowledge answers OK unless there is an error.
func (c *Conn) acknowledge(err error) error {
	if err == nil {
		c.results.End(Summary{})
	}
	return err
}

func (c *Conn) query(d *decoder) error {
	if c.has(capQueryAttributes) {
		count, sets := d.length(), d.length()
		d.require(count <= maxValues && sets == 1)
		if count > 0 {
			c.bindings.types = c.bindings.decode(d, count, 0, true, c.bindings.types[:0], nil)
		}
		if d.failed {
			return errMalformed
		}
	}
	return c.results.ended(c.session.Query(c.command, d.rest, &c.results))
}

func (c *Conn) setOption(d *decoder) error {
	const multiStatementsOn, multiStatementsOff = 0, 1
	switch option := d.uint(2); {
	case d.failed:
		return errMalformed
	case option == multiStatementsOn:
		c.capabilities |= capMultiStatements
	case option == multiStatementsOff:
		c.capabilities &^= capMultiStatements
	default:
		return errUnknownCommand
	}
	c.results.writeEndOfRows(c.status(), 0)
	return nil
}

func (c *Conn) listFields(d *decoder) error {
	table, pattern := d.terminated(), d.terminated()
	columns, err := c.session.Fields(c.command, string(table), string(pattern))
	if err != nil {
		return err
	}
	for i := range columns {
		const noDefault = nullText
		c.packets.write(append(columns[i].appendDefinition(nil), noDefault))
	}
	c.results.writeEndOfRows(c.status(), 0)
	return nil
}

func (c *Conn) writeStatistics() {
	stats := c.server.Stats()
	c.packets.write(fmt.Appendf(nil, "Uptime: %d  Threads: %d  Questions: %d  Queries per second avg: %.3f",
		int64(stats.Uptime.Seconds()), stats.Connected, stats.Commands, float64(stats.Commands)/stats.Uptime.Seconds()))
}
