package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// TableCount is how many rows of a table were copied.
type TableCount struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
}

// Copy puts all of a SQLite store into an unused PostgreSQL one, in one transaction.
func Copy(ctx context.Context, from, to *DB) (counts []TableCount, err error) {
	// In the order of creation, so that a row comes after those that it refers to.
	tables, err := All(ctx, from, func(row Row) (name string, err error) { return name, row.Scan(&name) },
		`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%' AND name <> $1 ORDER BY rowid`, versionTable)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 24*time.Hour) // in place of a request's deadline
	defer cancel()
	err = to.Write(ctx, func(tx *Tx) error {
		var users int
		if _, err := tx.Exec(`LOCK TABLE users`); err != nil {
			return err
		}
		if err := tx.QueryRow(`SELECT COUNT(*) FROM users`).Scan(&users); err != nil {
			return err
		}
		if users > 0 {
			return errors.New("the PostgreSQL store has users already; move into a database that no gateway has started on")
		}
		for _, table := range tables {
			rows, err := copyTable(ctx, from, tx, pgx.Identifier{table}.Sanitize())
			if err != nil {
				return fmt.Errorf("copying table %s: %w", table, err)
			}
			counts = append(counts, TableCount{table, rows})
		}
		return nil
	})
	return counts, err
}

func copyTable(ctx context.Context, from *DB, tx *Tx, table string) (copied int64, err error) {
	// Migrations put first rows into some tables.
	if _, err := tx.Exec(`DELETE FROM ` + table); err != nil {
		return 0, err
	}
	rows, err := from.Query(ctx, `SELECT * FROM `+table)
	if err != nil {
		return 0, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return 0, err
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = pgx.Identifier{column.Name()}.Sanitize()
	}
	insert := `INSERT INTO ` + table + ` (` + strings.Join(names, ", ") + `)`

	const batchBytes = 1 << 20
	var batch []any
	var size int
	for rows.Next() {
		row := make([]any, len(columns))
		for i, column := range columns {
			row[i] = destination(column.DatabaseTypeName())
		}
		if err := rows.Scan(row...); err != nil {
			return 0, err
		}
		batch, size, copied = append(batch, row...), size+rowSize(row), copied+1
		if size >= batchBytes {
			if err := tx.InsertRows(insert, len(columns), batch); err != nil {
				return 0, err
			}
			batch, size = nil, 0
		}
	}
	if err := rows.Err(); err != nil {
		return 0, err
	}
	return copied, tx.InsertRows(insert, len(columns), batch)
}

// destination returns something to scan a column into that keeps NULL, and has
// the type that PostgreSQL wants: SQLite holds a BOOLEAN as a number.
func destination(columnType string) any {
	switch columnType {
	case "BOOLEAN":
		return new(sql.Null[bool])
	case "BIGINT":
		return new(sql.Null[int64])
	case "BYTEA":
		return new(sql.Null[[]byte])
	}
	return new(sql.Null[string])
}

func rowSize(row []any) int {
	size := 32 * len(row)
	for _, value := range row {
		if b, ok := value.(*sql.Null[[]byte]); ok {
			size += len(b.V)
		}
	}
	return size
}
