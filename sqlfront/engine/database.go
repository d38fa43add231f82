package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// database adapts a database of the catalog.
type database struct{ name string }

var (
	_ sql.CollatedDatabase        = database{}
	_ sql.TableCreator            = database{}
	_ sql.IndexedTableCreator     = database{}
	_ sql.TemporaryTableCreator   = database{}
	_ sql.TableDropper            = database{}
	_ sql.ViewDatabase            = database{}
	_ sql.TriggerDatabase         = database{}
	_ sql.StoredProcedureDatabase = database{}
)

func (db database) Name() string { return db.name }

func (db database) contents(ctx *sql.Context) catalog.Contents {
	return sessionOf(ctx).view().Contents(db.name)
}

func (db database) GetTableInsensitive(ctx *sql.Context, name string) (sql.Table, bool, error) {
	s := sessionOf(ctx)
	t := s.view().Table(db.name, name, s.owner)
	if t == nil {
		return nil, false, nil
	}
	return s.newTable(t), true, nil
}

func (db database) GetTableNames(ctx *sql.Context) ([]string, error) {
	return mapped(db.contents(ctx).Tables, func(t *catalog.Table) string { return t.Name }), nil
}

func (db database) GetCollation(ctx *sql.Context) sql.CollationID {
	if d := sessionOf(ctx).view().Database(db.name); d != nil {
		return sql.CollationID(d.Collation)
	}
	return defaultCollation
}

func (db database) SetCollation(ctx *sql.Context, collation sql.CollationID) error {
	return define(ctx, func(d *definition) error {
		d.PutDatabase(&catalog.Database{Name: db.name, Collation: codec.CollationID(collation)})
		return nil
	})
}

func (db database) CreateTable(ctx *sql.Context, name string, schema sql.PrimaryKeySchema, collation sql.CollationID, comment string) error {
	return db.CreateIndexedTable(ctx, name, schema, sql.IndexDef{}, collation, comment)
}

func (db database) CreateIndexedTable(
	ctx *sql.Context, name string, schema sql.PrimaryKeySchema, primary sql.IndexDef, collation sql.CollationID, comment string,
) error {
	return define(ctx, func(d *definition) error {
		t := &catalog.Table{Database: db.name, Name: name, Collation: codec.CollationID(collation), Comment: comment}
		return d.createTable(ctx, t, schema, primary)
	})
}

func (db database) CreateTemporaryTable(ctx *sql.Context, name string, schema sql.PrimaryKeySchema, collation sql.CollationID) error {
	return define(ctx, func(d *definition) error {
		t := &catalog.Table{Database: db.name, Name: name, Collation: codec.CollationID(collation), Temporary: d.session.temporaryOwner()}
		return d.createTable(ctx, t, schema, sql.IndexDef{})
	})
}

func (db database) DropTable(ctx *sql.Context, name string) error {
	return define(ctx, func(d *definition) error {
		t := d.Table(db.name, name, d.session.owner)
		if t == nil || d.stmt.Kind() == TemporaryDefinition && !t.IsTemporary() {
			return d.missingTable(db.name, name)
		}
		d.DropTable(t)
		return nil
	})
}

func (db database) program(ctx *sql.Context, name, statement string) *catalog.Program {
	return &catalog.Program{
		Database: db.name, Name: name, Statement: statement, SQLMode: sessionOf(ctx).Settings().SQLMode, Created: time.Now().UTC(),
	}
}

func (db database) CreateView(ctx *sql.Context, name, query, statement string) error {
	return define(ctx, func(d *definition) error {
		if d.View(db.name, name) != nil {
			return sql.ErrExistingView.New(db.name, name)
		}
		view := db.program(ctx, name, statement)
		view.Query = query
		d.PutView(view)
		return checkName(name)
	})
}

func (db database) DropView(ctx *sql.Context, name string) error {
	return define(ctx, func(d *definition) error {
		view := d.View(db.name, name)
		if view == nil {
			return sql.ErrViewDoesNotExist.New(db.name, name)
		}
		d.DropView(view)
		return nil
	})
}

func (db database) GetViewDefinition(ctx *sql.Context, name string) (sql.ViewDefinition, bool, error) {
	if view := sessionOf(ctx).view().View(db.name, name); view != nil {
		return viewDefinition(view), true, nil
	}
	return sql.ViewDefinition{}, false, nil
}

func (db database) AllViews(ctx *sql.Context) ([]sql.ViewDefinition, error) {
	return mapped(db.contents(ctx).Views, viewDefinition), nil
}

func viewDefinition(p *catalog.Program) sql.ViewDefinition {
	return sql.ViewDefinition{Name: p.Name, TextDefinition: p.Query, CreateViewStatement: p.Statement, SqlMode: p.SQLMode}
}

func (db database) GetTriggers(ctx *sql.Context) ([]sql.TriggerDefinition, error) {
	return mapped(db.contents(ctx).Triggers, func(p *catalog.Program) sql.TriggerDefinition {
		return sql.TriggerDefinition{Name: p.Name, CreateStatement: p.Statement, CreatedAt: p.Created, SqlMode: p.SQLMode}
	}), nil
}

func (db database) CreateTrigger(ctx *sql.Context, trigger sql.TriggerDefinition) error {
	return define(ctx, func(d *definition) error {
		if t, _ := db.findTrigger(ctx, trigger.Name); t != nil {
			return sqlError(1359, "HY000", "Trigger already exists")
		}
		name := d.ddl().Table.Name.String()
		t := d.Table(db.name, name, d.session.owner)
		if t == nil || t.IsTemporary() {
			return sqlError(1361, "HY000", "Trigger's '%s' is view or temporary table", name)
		}
		return d.EditTable(t, func(t *catalog.Table) error {
			t.Triggers = append(t.Triggers, *db.program(ctx, trigger.Name, trigger.CreateStatement))
			return checkName(trigger.Name)
		})
	})
}

func (db database) DropTrigger(ctx *sql.Context, name string) error {
	return define(ctx, func(d *definition) error {
		t, position := db.findTrigger(ctx, name)
		switch {
		case t != nil:
			return d.EditTable(t, func(t *catalog.Table) error {
				t.Triggers = slices.Delete(t.Triggers, position, position+1)
				return nil
			})
		case len(d.ddl().FromTables) > 0: // it went with its table
			return nil
		default:
			return sql.ErrTriggerDoesNotExist.New(name)
		}
	})
}

func (db database) findTrigger(ctx *sql.Context, name string) (t *catalog.Table, position int) {
	for _, t := range db.contents(ctx).Tables {
		if i := slices.IndexFunc(t.Triggers, func(p catalog.Program) bool { return strings.EqualFold(p.Name, name) }); i >= 0 {
			return t, i
		}
	}
	return nil, 0
}

func (db database) GetStoredProcedure(ctx *sql.Context, name string) (sql.StoredProcedureDetails, bool, error) {
	if p := sessionOf(ctx).view().Procedure(db.name, name); p != nil {
		return procedureDetails(p), true, nil
	}
	return sql.StoredProcedureDetails{}, false, nil
}

func (db database) GetStoredProcedures(ctx *sql.Context) ([]sql.StoredProcedureDetails, error) {
	return mapped(db.contents(ctx).Procedures, procedureDetails), nil
}

func procedureDetails(p *catalog.Program) sql.StoredProcedureDetails {
	return sql.StoredProcedureDetails{Name: p.Name, CreateStatement: p.Statement, CreatedAt: p.Created, ModifiedAt: p.Created, SqlMode: p.SQLMode}
}

func (db database) SaveStoredProcedure(ctx *sql.Context, details sql.StoredProcedureDetails) error {
	return define(ctx, func(d *definition) error {
		if d.Procedure(db.name, details.Name) != nil {
			return sql.ErrStoredProcedureAlreadyExists.New(details.Name)
		}
		d.PutProcedure(db.program(ctx, details.Name, details.CreateStatement))
		return checkName(details.Name)
	})
}

func (db database) DropStoredProcedure(ctx *sql.Context, name string) error {
	return define(ctx, func(d *definition) error {
		p := d.Procedure(db.name, name)
		if p == nil {
			return sql.ErrStoredProcedureDoesNotExist.New(name)
		}
		d.DropProcedure(p)
		return nil
	})
}

func mapped[From, To any](list []From, convert func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}
