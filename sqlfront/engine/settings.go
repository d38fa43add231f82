package engine

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // named zones must mean the same on every node

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/go-mysql-server/sql/variables"
	"github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/sirupsen/logrus"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/sqlfront/wire"
	"github.com/shoaldb/shoal/txn"
)

const (
	defaultCollation = sql.Collation_utf8mb4_0900_ai_ci
	defaultSQLMode   = "ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION"
	// planCacheVariable, when off, has the engine run every statement of a session.
	planCacheVariable = "shoal_plan_cache"
)

// configureOnce sets up the engine's variables, which belong to the process.
var configureOnce = sync.OnceFunc(func() {
	logrus.SetOutput(io.Discard)
	variables.InitStatusVariables()

	defined := []sql.SystemVariable{
		newVariable(planCacheVariable, types.NewSystemBoolType(planCacheVariable), int8(1)),
		newVariable("innodb_lock_wait_timeout", types.NewSystemIntType("innodb_lock_wait_timeout", 1, 1<<30, false), int64(50)),
	}
	for name, value := range map[string]any{
		"version":                Version,
		"version_comment":        "Shoal",
		"sql_mode":               defaultSQLMode,
		"collation_server":       defaultCollation.Name(),
		"collation_database":     defaultCollation.Name(),
		"collation_connection":   defaultCollation.Name(),
		"lower_case_table_names": int64(2),
		"max_allowed_packet":     int64(wire.DefaultMaxPacket),
		"max_connections":        int64(10_000),
		"secure_file_priv":       "NULL",
	} {
		variable, _, _ := sql.SystemVariables.GetGlobal(name)
		variable.SetDefault(value)
		defined = append(defined, variable)
	}
	sql.SystemVariables.AddSystemVariables(defined)
})

func newVariable(name string, t sql.Type, value any) sql.SystemVariable {
	return &sql.MysqlSystemVariable{Name: name, Scope: sql.GetMysqlScope(sql.SystemVariableScope_Both), Dynamic: true, Type: t, Default: value}
}

// GlobalNumber returns a numeric or boolean global variable.
func GlobalNumber(name string) int64 {
	_, value, _ := sql.SystemVariables.GetGlobal(name)
	return number(value)
}

func number(value any) int64 {
	switch n := value.(type) {
	case int8:
		return int64(n)
	case int:
		return int64(n)
	case int64:
		return n
	case uint64:
		return int64(min(n, math.MaxInt64))
	}
	return 0
}

// Settings are a session's variables, in the form in which every statement needs them.
// A change of a variable, or of the database, makes a new value.
type Settings struct {
	Database, SQLMode string
	Collation         codec.CollationID
	// Cacheable says that cached plans honour all the variables.
	Cacheable bool

	Autocommit, ReadOnly bool
	Isolation            txn.Isolation
	// RowLockWait and TableLockWait are innodb_lock_wait_timeout and lock_wait_timeout.
	RowLockWait, TableLockWait time.Duration
	IdleLimit                  time.Duration
	// ClientEncoding is the character set of the client's text, or zero if that needs no conversion.
	ClientEncoding sql.CharacterSetID

	selectLimit      time.Duration
	foreignKeyChecks bool
	parser           sqlparser.ParserOptions
}

// Settings returns the session's settings.
func (s *Session) Settings() *Settings {
	if s.current == nil {
		s.readVariables()
	}
	return s.current
}

func (s *Session) variable(name string) any {
	value, _ := s.GetSessionVariable(nil, name)
	return value
}

func (s *Session) readVariables() {
	text := func(name string) string { value, _ := s.variable(name).(string); return value }
	count := func(name string) int64 { return number(s.variable(name)) }
	mode := sql.NewSqlModeFromString(text("sql_mode"))
	c := &Settings{
		Database:         s.GetCurrentDatabase(),
		SQLMode:          mode.String(),
		Collation:        codec.CollationID(s.GetCollation()),
		Autocommit:       count("autocommit") != 0,
		ReadOnly:         count("transaction_read_only") != 0,
		Isolation:        IsolationNamed(text("transaction_isolation")),
		RowLockWait:      time.Duration(count("innodb_lock_wait_timeout")) * time.Second,
		TableLockWait:    time.Duration(count("lock_wait_timeout")) * time.Second,
		IdleLimit:        time.Duration(count("wait_timeout")) * time.Second,
		selectLimit:      time.Duration(min(count("max_execution_time"), math.MaxUint32)) * time.Millisecond,
		foreignKeyChecks: count("foreign_key_checks") != 0,
		parser:           mode.ParserOptions(),
	}
	if client, _ := sql.ParseCharacterSet(text("character_set_client")); !passesAsUTF8(client) {
		c.ClientEncoding = client
	}
	c.Cacheable = count(planCacheVariable) != 0 && c.ClientEncoding == 0 && passesAsUTF8(s.GetCharacterSetResults()) &&
		count("sql_select_limit") >= math.MaxInt32 && c.selectLimit == 0 && count("div_precision_increment") == 4

	enabled := func(name string) bool { return mode.ModeEnabled(name) || mode.ModeEnabled(sql.Traditional) }
	zone, _ := zoneNamed(text("time_zone"))
	s.current, s.Env.Settings = c, exec.Settings{
		Strict:                 enabled(sql.StrictTransTables) || enabled(sql.StrictAllTables),
		NoZeroDate:             enabled("NO_ZERO_DATE"),
		NoZeroInDate:           enabled(sql.NoZeroInDate),
		ErrorForDivisionByZero: enabled(sql.ErrorForDivisionByZero),
		NoAutoValueOnZero:      mode.ModeEnabled(sql.NoAutoValueOnZero),
		FoundRows:              s.Client().Capabilities != 0,
		Zone:                   zone,
		AutoIncrementIncrement: uint64(count("auto_increment_increment")),
		AutoIncrementOffset:    uint64(count("auto_increment_offset")),
	}
}

func passesAsUTF8(set sql.CharacterSetID) bool {
	switch set {
	case sql.CharacterSet_Unspecified, sql.CharacterSet_utf8mb4, sql.CharacterSet_utf8mb3, sql.CharacterSet_binary:
		return true
	default:
		return false
	}
}

// IsolationNamed reads a level in either of SQL's spellings. READ UNCOMMITTED gets READ COMMITTED.
func IsolationNamed(name string) txn.Isolation {
	switch name = strings.ToLower(name); {
	case strings.HasSuffix(name, "committed"):
		return txn.ReadCommitted
	case strings.HasSuffix(name, "serializable"):
		return txn.Serializable
	default:
		return txn.RepeatableRead
	}
}

// zoneNamed returns nil for UTC.
func zoneNamed(name string) (*time.Location, error) {
	if strings.EqualFold(name, "SYSTEM") {
		name = sql.SystemTimezoneOffset()
	}
	offset, err := sql.MySQLOffsetToDuration(name)
	switch {
	case err != nil:
		return time.LoadLocation(name)
	case offset == 0:
		return nil, nil
	default:
		return time.FixedZone(name, int(offset/time.Second)), nil
	}
}

// synonyms are older names of variables.
var synonyms = map[string]string{
	"tx_isolation": "transaction_isolation", "transaction_isolation": "tx_isolation",
	"tx_read_only": "transaction_read_only", "transaction_read_only": "tx_read_only",
}

// SetSessionVariable implements sql.Session.
func (s *Session) SetSessionVariable(ctx *sql.Context, name string, value any) error {
	name = strings.ToLower(name)
	if err := checkVariable(name, value); err != nil {
		return err
	}
	s.current = nil
	err := s.BaseSession.SetSessionVariable(ctx, name, value)
	if synonym, ok := synonyms[name]; ok && err == nil {
		err = s.BaseSession.SetSessionVariable(ctx, synonym, value)
	}
	return err
}

// unhonouredModes and unhonouredSwitches would change results if they were honoured.
var (
	unhonouredModes    = []string{"NO_BACKSLASH_ESCAPES", "PAD_CHAR_TO_FULL_LENGTH", "HIGH_NOT_PRECEDENCE", "TIME_TRUNCATE_FRACTIONAL"}
	unhonouredSwitches = []string{"read_only", "super_read_only", "offline_mode", "sql_safe_updates", "sql_auto_is_null", "sql_require_primary_key"}
)

func checkVariable(name string, value any) error {
	if bits, ok := value.(uint64); ok && name == "sql_mode" {
		modes, _, _ := sql.SystemVariables.GetGlobal(name)
		value = labelled(bits, modes.GetType())
	}
	text := strings.ToUpper(fmt.Sprint(value))
	if slices.Contains(unhonouredSwitches, name) && !slices.Contains([]string{"0", "OFF", "FALSE"}, text) {
		return Unsupported(name)
	}
	if name == "sql_mode" {
		for _, mode := range unhonouredModes {
			if strings.Contains(text, mode) {
				return Unsupported("sql_mode " + mode)
			}
		}
	}
	return nil
}

// SetClientCollation applies the collation that a client names when it logs in, if it is known.
func (s *Session) SetClientCollation(id uint16) error {
	collation := sql.CollationID(id)
	if codec.LookupCollation(codec.CollationID(id)) == nil || collation.Sorter() == nil || collation.CharacterSet().Encoder() == nil {
		return nil
	}
	ctx := s.Context()
	for _, name := range []string{"character_set_client", "character_set_connection", "character_set_results"} {
		if err := s.SetSessionVariable(ctx, name, collation.CharacterSet().Name()); err != nil {
			return err
		}
	}
	return s.SetSessionVariable(ctx, "collation_connection", collation.Name())
}

// Decode converts the client's text to UTF-8.
func (c *Settings) Decode(text []byte) ([]byte, error) {
	if c.ClientEncoding == 0 {
		return text, nil
	}
	if encoder := c.ClientEncoding.Encoder(); encoder != nil {
		if decoded, ok := encoder.Decode(text); ok {
			return decoded, nil
		}
	}
	return nil, sqlError(1300, "HY000", "Invalid %s character string", c.ClientEncoding.Name())
}
