package catalog

import (
	"strings"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Database describes a database.
type Database struct {
	Name      string            `json:"name"`
	Collation codec.CollationID `json:"collation"`
}

// Program is a view, a trigger or a procedure, kept as the statement that created it.
type Program struct {
	Database  string `json:"database"`
	Name      string `json:"name"`
	Statement string `json:"statement"`
	// Query is the SELECT of a view.
	Query   string    `json:"query,omitempty"`
	SQLMode string    `json:"sqlMode"`
	Created time.Time `json:"created"`
}

// Accounts holds all users, roles and grants, in a form that this package does not read.
type Accounts struct {
	// Version is the version of the catalog that stored them.
	Version uint64 `json:"version"`
	Data    []byte `json:"data"`
}

// Owner is a session or a job that has left its mark in the catalog. The zero Owner is nobody.
type Owner struct {
	Incarnation layout.Incarnation `json:"incarnation"`
	Number      uint64             `json:"number"`
}

// object is one row of the catalog. Exactly one field is set.
type object struct {
	Database  *Database `json:"database,omitempty"`
	Table     *Table    `json:"table,omitempty"`
	View      *Program  `json:"view,omitempty"`
	Procedure *Program  `json:"procedure,omitempty"`
	Accounts  *Accounts `json:"accounts,omitempty"`
}

type kind uint8

// The numbers are stored.
const (
	kindAccounts kind = iota
	kindDatabase
	kindTable
	kindView
	kindProcedure
)

// name identifies an object. Names are compared without regard to case.
type name struct {
	Kind     kind   `json:"kind"`
	Database string `json:"database,omitempty"`
	Object   string `json:"object,omitempty"`
	Owner    Owner  `json:"owner,omitzero"`
}

func nameOf(k kind, database, object string) name {
	return name{Kind: k, Database: strings.ToLower(database), Object: strings.ToLower(object)}
}

func tableName(database, table string, owner Owner) name {
	n := nameOf(kindTable, database, table)
	n.Owner = owner
	return n
}

func (o object) name() name {
	switch {
	case o.Database != nil:
		return nameOf(kindDatabase, o.Database.Name, "")
	case o.Table != nil:
		return tableName(o.Table.Database, o.Table.Name, o.Table.Temporary)
	case o.View != nil:
		return nameOf(kindView, o.View.Database, o.View.Name)
	case o.Procedure != nil:
		return nameOf(kindProcedure, o.Procedure.Database, o.Procedure.Name)
	default:
		return name{Kind: kindAccounts}
	}
}
