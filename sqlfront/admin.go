package sqlfront

import "github.com/shoaldb/shoal/sqlfront/engine"

// Admin takes the operations and views that other parts of the node add to the database shoal.
func (s *Server) Admin() *engine.Admin { return s.engine.Admin() }

// Commands counts what clients have asked for so far.
func (s *Server) Commands() uint64 { return s.protocol.Stats().Commands }
