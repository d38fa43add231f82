package wire

// statement is the protocol's side of a prepared statement.
type statement struct {
	Statement
	marks int
	types []paramType // as last declared

	longData    map[int][]byte // by parameter
	longDataErr error          // held for the next execution: COM_STMT_SEND_LONG_DATA has no reply
	cursor      *cursor
}

// The flags of COM_STMT_EXECUTE.
const (
	executeWithCursor = 0x01
	executeHasCount   = 0x08
)

// markDefinition describes a ? mark, which takes a value of any type.
var markDefinition = (&Column{Name: "?", Type: TypeVarString, Collation: CollationBinary, Flags: FlagBinary}).appendDefinition(nil)

func (c *Conn) prepare(sql string) error {
	if limit := c.server.config.MaxStatements; len(c.statements) >= limit {
		return Errorf(1461, "42000", "Can't create more than max_prepared_stmt_count statements (current value: %d)", limit)
	}
	prepared, err := c.session.Prepare(c.command, sql)
	if err != nil {
		return err
	}
	columns := len(prepared.Columns.List())
	if prepared.Params > maxValues || columns > maxValues {
		prepared.Statement.Close()
		return errTooManyParams
	}
	id := c.addStatement(&statement{Statement: prepared.Statement, marks: prepared.Params})

	start := c.packets.begin()
	b := appendUint(append(c.packets.buf, headerOK), uint64(id), 4)
	b = appendUint(b, uint64(columns), 2)
	b = appendUint(b, uint64(prepared.Params), 2)
	c.packets.buf = appendUint(append(b, 0), uint64(prepared.Warnings), 2)
	c.packets.end(start)
	if prepared.Params > 0 {
		for range prepared.Params {
			c.packets.write(markDefinition)
		}
		c.results.endDefinitions(0)
	}
	if columns > 0 {
		c.results.writeDefinitions(prepared.Columns.definitions)
		c.results.endDefinitions(0)
	}
	return nil
}

func (c *Conn) addStatement(s *statement) (id uint32) {
	if c.statements == nil {
		c.statements = map[uint32]*statement{}
	}
	// The numbers wrap around on a connection that lives long enough.
	for id == 0 || c.statements[id] != nil {
		c.lastStatement++
		id = c.lastStatement
	}
	c.statements[id] = s
	return id
}

// findStatement reads a statement's number. command is MySQL's name for the asker.
func (c *Conn) findStatement(d *decoder, command string) (*statement, error) {
	id := uint32(d.uint(4))
	if d.failed {
		return nil, errMalformed
	}
	s := c.statements[id]
	if s == nil {
		return nil, Errorf(1243, generalState, "Unknown prepared statement handler (%d) given to %s", id, command)
	}
	return s, nil
}

func (c *Conn) execute(d *decoder) error {
	s, err := c.findStatement(d, "mysqld_stmt_execute")
	if err != nil {
		return err
	}
	s.closeCursor()
	defer c.dropLongData(s)

	const iterationCountBytes = 4
	flags := d.byte()
	d.take(iterationCountBytes)
	count, named := s.marks, c.has(capQueryAttributes)
	if named && (s.marks > 0 || flags&executeHasCount != 0) {
		count = d.length()
		d.require(s.marks <= count && count <= maxValues)
	}
	if count > 0 {
		s.types = c.bindings.decode(d, count, s.marks, named, s.types, s.longData)
	}
	if s.longDataErr != nil {
		return s.longDataErr
	}
	if d.failed {
		return errMalformed
	}

	r := &c.results
	r.binary = true
	if flags&executeWithCursor != 0 {
		s.cursor = &cursor{dir: c.server.config.TempDir}
		r.cursor = s.cursor
	}
	return r.ended(s.Execute(c.command, c.bindings.params, r))
}

func (c *Conn) receiveLongData(d *decoder) {
	s, err := c.findStatement(d, "mysqld_stmt_send_long_data")
	if err != nil || s.longDataErr != nil {
		return
	}
	switch mark := int(d.uint(2)); {
	case d.failed || mark >= s.marks:
		s.longDataErr = Errorf(1210, generalState, "Incorrect arguments to mysqld_stmt_send_long_data")
	case len(s.longData[mark])+len(d.rest) > c.packets.limit || c.longDataBytes+len(d.rest) > largestPacket:
		s.longDataErr = Errorf(1105, generalState,
			"Parameter of prepared statement which is set through mysql_send_long_data() is longer than 'max_allowed_packet' bytes")
	default:
		if s.longData == nil {
			s.longData = map[int][]byte{}
		}
		s.longData[mark] = append(s.longData[mark], d.rest...)
		c.longDataBytes += len(d.rest)
	}
}

func (c *Conn) dropLongData(s *statement) {
	for _, data := range s.longData {
		c.longDataBytes -= len(data)
	}
	s.longData, s.longDataErr = nil, nil
}

func (c *Conn) resetStatement(d *decoder) error {
	s, err := c.findStatement(d, "mysqld_stmt_reset")
	if err == nil {
		s.closeCursor()
		c.dropLongData(s)
	}
	return err
}

func (c *Conn) closeStatement(id uint32) {
	if s := c.statements[id]; s != nil {
		delete(c.statements, id)
		s.closeCursor()
		c.dropLongData(s)
		s.Close()
	}
}

func (c *Conn) closeStatements() {
	for id := range c.statements {
		c.closeStatement(id)
	}
}

func (s *statement) closeCursor() {
	if s.cursor != nil {
		s.cursor.close()
		s.cursor = nil
	}
}
