package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer/analyzererrors"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	kinds "gopkg.in/src-d/go-errors.v1"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/wire"
	"github.com/shoaldb/shoal/txn"
)

func sqlError(number int, state, format string, args ...any) error {
	return mysql.NewSQLError(number, state, format, args...)
}

// Unsupported is error 1235.
func Unsupported(feature string) error {
	return sqlError(1235, "42000", "This version of Shoal doesn't yet support '%s'", feature)
}

// ErrDefinitionChanged says that the transaction's snapshot is older than a table.
var ErrDefinitionChanged = sqlError(1412, "HY000", "Table definition has changed, please retry transaction")

type mysqlCode struct {
	number uint16
	state  string
}

// engineCodes lists the engine's errors to which it gives no number, a wrong one, or no SQLSTATE.
var engineCodes = map[mysqlCode][]*kinds.Kind{
	{1007, "HY000"}: {sql.ErrDatabaseExists},
	{1044, "42000"}: {sql.ErrDatabaseAccessDeniedForUser},
	{1046, "3D000"}: {sql.ErrNoDatabaseSelected},
	{1048, "23000"}: {sql.ErrInsertIntoNonNullableProvidedNull, sql.ErrColumnDefaultReturnedNull},
	{1049, "42000"}: {sql.ErrDatabaseNotFound},
	{1050, "42S01"}: {sql.ErrTableAlreadyExists, sql.ErrExistingView},
	{1051, "42S02"}: {sql.ErrUnknownTable, sql.ErrViewDoesNotExist},
	{1052, "23000"}: {sql.ErrAmbiguousColumnName, sql.ErrAmbiguousColumnOrAliasName, sql.ErrAmbiguousColumnInOrderBy},
	{1054, "42S22"}: {sql.ErrColumnNotFound, sql.ErrTableColumnNotFound, sql.ErrUnknownColumn, sql.ErrMisusedAlias},
	{1055, "42000"}: {analyzererrors.ErrValidationGroupBy, analyzererrors.ErrValidationGroupByOrderBy},
	{1059, "42000"}: {sql.ErrIdentifierIsTooLong, sql.ErrInvalidIdentifier},
	{1060, "42S21"}: {sql.ErrColumnExists, sql.ErrDuplicateColumn},
	{1061, "42000"}: {sql.ErrDuplicateKey, sql.ErrIndexIDAlreadyRegistered},
	{1063, "42000"}: {sql.ErrInvalidColumnSpecifier},
	{1064, "42000"}: {sql.ErrSyntaxError, sql.ErrInvalidSyntax, sql.ErrUnboundPreparedStatementVariable},
	{1066, "42000"}: {sql.ErrDuplicateAliasOrTable},
	{1067, "42000"}: {sql.ErrInvalidColumnDefaultValue, sql.ErrIncompatibleDefaultType, sql.ErrColumnDefaultDatetimeOnlyFunc},
	{1068, "42000"}: {sql.ErrMultiplePrimaryKeysDefined},
	{1072, "42000"}: {sql.ErrKeyColumnDoesNotExist, sql.ErrUnknownIndexColumn},
	{1074, "42000"}: {types.ErrLengthTooLarge},
	{1075, "42000"}: {sql.ErrWrongAutoKey, sql.ErrInvalidAutoIncCols},
	{1091, "42000"}: {sql.ErrCantDropFieldOrKey, sql.ErrIndexNotFound, plan.ErrIndexNotFound, sql.ErrForeignKeyNotFound},
	{1096, "HY000"}: {sql.ErrNoTablesUsed},
	{1102, "42000"}: {sql.ErrInvalidDatabaseName},
	{1110, "42000"}: {sql.ErrColumnSpecifiedTwice},
	{1115, "42000"}: {sql.ErrCharSetUnknown},
	{1136, "21S01"}: {sql.ErrInsertIntoMismatchValueCount, sql.ErrColValCountMismatch},
	{1140, "42000"}: {sql.ErrNonAggregatedColumnWithoutGroupBy},
	{1141, "42000"}: {sql.ErrRevokeUserDoesNotExist, sql.ErrShowGrantsUserDoesNotExist},
	{1142, "42000"}: {sql.ErrTableAccessDeniedForUser, sql.ErrPrivilegeCheckFailed},
	{1146, "42S02"}: {sql.ErrTableNotFound},
	{1172, "42000"}: {sql.ErrMoreThanOneRow},
	{1193, "HY000"}: {sql.ErrUnknownSystemVariable},
	{1222, "21000"}: {sql.ErrColumnNumberDoesNotMatch},
	{1228, "HY000"}: {sql.ErrSystemVariableSessionOnly},
	{1229, "HY000"}: {sql.ErrSystemVariableGlobalOnly},
	{1231, "42000"}: {sql.ErrInvalidSystemVariableValue},
	{1235, "42000"}: {
		sql.ErrUnsupportedFeature, sql.ErrUnsupportedSyntax, sql.ErrEventsNotSupported, sql.ErrAsOfNotSupported, plan.ErrNoReplicationController,
		sql.ErrFullTextNotSupported, sql.ErrFullTextDatabaseNotSupported, sql.ErrIncompleteFullTextIntegration,
		sql.ErrCollationNotYetImplementedTemp, sql.ErrCharSetNotYetImplementedTemp, sql.ErrSessionDoesNotSupportPersistence,
	},
	{1238, "HY000"}: {sql.ErrSystemVariableReadOnly},
	{1241, "21000"}: {sql.ErrInvalidOperandColumns},
	{1242, "21000"}: {sql.ErrExpectedSingleRow},
	{1243, "HY000"}: {sql.ErrUnknownPreparedStatement},
	{1253, "42000"}: {sql.ErrCollationInvalidForCharSet},
	{1264, "22003"}: {sql.ErrValueOutOfRange, types.ErrConvertToDecimalLimit},
	{1265, "01000"}: {types.ErrConvertingToEnum, types.ErrDataTruncatedForColumn, types.ErrDataTruncatedForColumnAtRow, sql.ErrInvalidSetValue},
	{1267, "HY000"}: {sql.ErrCollationIllegalMix},
	{1273, "HY000"}: {sql.ErrCollationUnknown},
	{1292, "22007"}: {sql.ErrTruncatedIncorrect, types.ErrConvertingToTime},
	{1298, "HY000"}: {sql.ErrInvalidTimeZone},
	{1304, "42000"}: {sql.ErrStoredProcedureAlreadyExists},
	{1305, "42000"}: {sql.ErrStoredProcedureDoesNotExist, sql.ErrFunctionNotFound},
	{1318, "42000"}: {sql.ErrCallIncorrectParameterCount},
	{1353, "HY000"}: {sql.ErrColumnCountMismatch},
	{1356, "HY000"}: {sql.ErrInvalidRefInView},
	{1360, "HY000"}: {sql.ErrTriggerDoesNotExist},
	{1364, "HY000"}: {sql.ErrInsertIntoNonNullableDefaultNullColumn},
	{1396, "HY000"}: {sql.ErrUserCreationFailure, sql.ErrUserAlterFailure, sql.ErrUserDeletionFailure, sql.ErrRoleCreationFailure, sql.ErrRoleDeletionFailure},
	{1406, "22001"}: {types.ErrLengthBeyondLimit},
	{1410, "42000"}: {sql.ErrGrantUserDoesNotExist},
	{1442, "HY000"}: {sql.ErrTriggerTableInUse},
	{1451, "23000"}: {sql.ErrForeignKeyParentViolation},
	{1452, "23000"}: {sql.ErrForeignKeyChildViolation, sql.ErrForeignKeyNotResolved},
	{1553, "HY000"}: {sql.ErrForeignKeyDropIndex},
	{1582, "42000"}: {sql.ErrInvalidArgumentNumber},
	{1701, "42000"}: {sql.ErrTruncateReferencedFromForeignKey},
	{1822, "HY000"}: {sql.ErrForeignKeyMissingReferenceIndex},
	{1826, "HY000"}: {sql.ErrForeignKeyDuplicateName},
	{1828, "HY000"}: {sql.ErrForeignKeyDropColumn},
	{3008, "HY000"}: {sql.ErrForeignKeyDepthLimit},
	{3105, "HY000"}: {sql.ErrGeneratedColumnValue},
	{3140, "22032"}: {sql.ErrInvalidJson},
	{3141, "22032"}: {sql.ErrInvalidJSONText},
	{3636, "HY000"}: {sql.ErrCteRecursionLimitExceeded},
	{3730, "HY000"}: {sql.ErrForeignKeyDropTable},
	{3780, "HY000"}: {sql.ErrForeignKeyColumnTypeMismatch, sql.ErrForeignKeyTypeChange},
	{3819, "HY000"}: {sql.ErrCheckConstraintViolated},
	{3822, "HY000"}: {sql.ErrDuplicateCheckName},
	{3940, "HY000"}: {sql.ErrUnknownConstraint},
}

var codeOfKind = func() map[*kinds.Kind]mysqlCode {
	codes := map[*kinds.Kind]mysqlCode{}
	for code, list := range engineCodes {
		for _, kind := range list {
			codes[kind] = code
		}
	}
	return codes
}()

// ClientError says what a client is told about an error of either path, or of a transaction.
func ClientError(err error) *wire.Error {
	err = sql.UnwrapError(err)
	if known, ok := errors.AsType[*wire.Error](err); ok {
		return known
	}
	if known, ok := errors.AsType[*mysql.SQLError](err); ok {
		return fromSQLError(known)
	}
	if known := transactionError(err); known != nil {
		return known
	}
	// An error may be of several kinds, one wrapping another. The lowest number keeps the choice stable.
	if inner, ok := errors.AsType[*kinds.Error](err); ok {
		err = inner
	}
	var code mysqlCode
	for kind, candidate := range codeOfKind {
		if kind.Is(err) && (code.number == 0 || candidate.number < code.number) {
			code = candidate
		}
	}
	if code.number == 0 {
		return fromSQLError(sql.CastSQLError(err))
	}
	return &wire.Error{Number: code.number, State: code.state, Message: reworded(code.number, err.Error())}
}

// wordings gives MySQL's text to the errors that clients recognise by it.
var wordings = map[uint16]struct {
	engines *regexp.Regexp
	mysqls  string
}{
	1007: {regexp.MustCompile(`^can't create database (.*); database exists$`), "Can't create database '$1'; database exists"},
	1046: {regexp.MustCompile(`^no database selected$`), "No database selected"},
	1048: {regexp.MustCompile(`^column name '(.*)' is non-nullable.*$`), "Column '$1' cannot be null"},
	1049: {regexp.MustCompile(`^database not found: (.*)$`), "Unknown database '$1'"},
	1050: {regexp.MustCompile(`^table with name (.*) already exists$`), "Table '$1' already exists"},
	1054: {regexp.MustCompile(`^.*column "([^"]*)".*$`), "Unknown column '$1'"},
	1146: {regexp.MustCompile(`^table not found: ([^,]*).*$`), "Table '$1' doesn't exist"},
}

func reworded(number uint16, message string) string {
	if w, ok := wordings[number]; ok {
		return w.engines.ReplaceAllString(message, w.mysqls)
	}
	return message
}

func fromSQLError(e *mysql.SQLError) *wire.Error {
	return &wire.Error{Number: uint16(e.Num), State: fmt.Sprintf("%5.5s", e.State), Message: e.Message}
}

func transactionError(err error) *wire.Error {
	var unavailable *txn.UnavailableError
	switch {
	case errors.Is(err, txn.ErrDeadlock):
		return wire.Errorf(1213, "40001", "Deadlock found when trying to get lock; try restarting transaction")
	case errors.Is(err, txn.ErrAborted), errors.Is(err, catalog.ErrOvertaken), errors.Is(err, catalog.ErrStale):
		return wire.Errorf(1213, "40001", "%v; try restarting transaction", err)
	case errors.Is(err, txn.ErrLockWaitTimeout):
		return wire.Errorf(1205, "HY000", "Lock wait timeout exceeded; try restarting transaction")
	case errors.Is(err, txn.ErrLocked):
		return wire.Errorf(3572, "HY000", "Statement aborted because lock(s) could not be acquired immediately and NOWAIT is set.")
	case errors.Is(err, txn.ErrTooLarge):
		return wire.Errorf(1197, "HY000", "The transaction would write more than %d bytes", txn.MaxWriteBytes)
	case errors.As(err, &unavailable), errors.Is(err, txn.ErrNoManager):
		return wire.Errorf(1297, "HY000", "Got temporary error '%v' from Shoal", err)
	case errors.Is(err, context.DeadlineExceeded):
		return wire.Errorf(3024, "HY000", "Query execution was interrupted, maximum statement execution time exceeded")
	case errors.Is(err, context.Canceled), errors.Is(err, wire.ErrConnectionClosed):
		return wire.ErrInterrupted
	default:
		return nil
	}
}
