package engine

import (
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// provider shows the engine the databases of the calling session's snapshot.
type provider struct{}

var (
	_ sql.CollatedDatabaseProvider = provider{}
	_ sql.FunctionProvider         = provider{}
)

func (provider) Database(ctx *sql.Context, name string) (sql.Database, error) {
	if strings.EqualFold(name, clusterDatabaseName) {
		return cluster, nil
	}
	if d := sessionOf(ctx).view().Database(name); d != nil {
		return database{d.Name}, nil
	}
	return nil, sql.ErrDatabaseNotFound.New(name)
}

func (p provider) HasDatabase(ctx *sql.Context, name string) bool {
	return strings.EqualFold(name, clusterDatabaseName) || sessionOf(ctx).view().Database(name) != nil
}

func (provider) AllDatabases(ctx *sql.Context) []sql.Database {
	all := []sql.Database{cluster}
	for _, d := range sessionOf(ctx).view().Databases() {
		all = append(all, database{d.Name})
	}
	return all
}

func (p provider) CreateDatabase(ctx *sql.Context, name string) error {
	return p.CreateCollatedDatabase(ctx, name, defaultCollation)
}

func (provider) CreateCollatedDatabase(ctx *sql.Context, name string, collation sql.CollationID) error {
	d, err := definitionOf(ctx)
	if err == nil {
		err = checkName(name)
	}
	if err != nil {
		return err
	}
	// The engine has put its own default in place of a missing collation.
	if collation == sql.Collation_Default && !strings.Contains(strings.ToLower(d.stmt.Text), collation.Name()) {
		collation = defaultCollation
	}
	d.PutDatabase(&catalog.Database{Name: name, Collation: codec.CollationID(collation)})
	return nil
}

func (provider) DropDatabase(ctx *sql.Context, name string) error {
	d, err := definitionOf(ctx)
	if err != nil {
		return err
	}
	if d.Database(name) == nil {
		return errReadOnlyDatabase(name)
	}
	for _, t := range d.Contents(name).Tables {
		for _, child := range d.Children(t) {
			if !strings.EqualFold(child.Database, name) && sessionOf(ctx).Settings().foreignKeyChecks {
				return sqlError(3730, "HY000", "Cannot drop table '%s' referenced by a foreign key constraint on table '%s'.", t.Name, child.Name)
			}
		}
	}
	d.affected = uint64(len(d.Contents(name).Tables))
	d.DropDatabase(name)
	return nil
}

func (provider) Function(ctx *sql.Context, _, name string) (sql.Function, bool) {
	name = strings.ToLower(name)
	if s, ours := ctx.Session.(*Session); ours && name == "rand" && !s.running.forCache && s.running.definition == nil {
		return sql.FunctionN{Name: name, Fn: newRand}, true
	}
	f, ok := functions[name]
	return f, ok
}

func errReadOnlyDatabase(name string) error {
	return sqlError(1044, "42000", "Access denied: database '%s' cannot be changed directly", name)
}

// maxNameLength is MySQL's limit on the characters of a name.
const maxNameLength = 64

func checkName(name string) error {
	if name == "" || strings.HasSuffix(name, " ") || !utf8.ValidString(name) {
		return sqlError(1103, "42000", "Incorrect name %q", name)
	}
	if utf8.RuneCountInString(name) > maxNameLength {
		return sql.ErrIdentifierIsTooLong.New(name)
	}
	return nil
}

// view returns the catalog as the running statement sees it.
func (s *Session) view() *catalog.Snapshot {
	if x := s.running; x != nil && x.definition != nil {
		return x.definition.Snapshot
	}
	return s.snapshot
}

// noStatistics leaves the planner with the tables' own estimates. ANALYZE TABLE has nothing to do.
type noStatistics struct{}

func (noStatistics) GetTableStats(*sql.Context, string, string, sql.Table) ([]sql.Statistic, error) {
	return nil, nil
}
func (noStatistics) AnalyzeTable(*sql.Context, sql.Table, string) error { return nil }
func (noStatistics) SetStats(*sql.Context, sql.Statistic) error         { return Unsupported("histograms") }
func (noStatistics) GetStats(*sql.Context, sql.StatQualifier, []string) (sql.Statistic, bool) {
	return nil, false
}
func (noStatistics) DropStats(*sql.Context, sql.StatQualifier, []string) error        { return nil }
func (noStatistics) DropDbStats(*sql.Context, string, string, bool) error             { return nil }
func (noStatistics) RowCount(*sql.Context, string, string, sql.Table) (uint64, error) { return 0, nil }
func (noStatistics) DataLength(*sql.Context, string, string, sql.Table) (uint64, error) {
	return 0, nil
}
