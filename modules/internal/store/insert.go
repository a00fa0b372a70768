package store

import (
	"context"
	"database/sql/driver"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// InsertRows inserts many rows in the way that suits the database. The statement
// is "INSERT INTO t (a, b)", and values holds width values a row, each of them
// an int64, a string, a bool, a []byte or nil.
func (tx *Tx) InsertRows(statement string, width int, values []any) error {
	if w, ok := tx.session.(*sqliteWriter); ok {
		return w.insertRows(statement, width, values)
	}
	const rowsAtOnce = 64
	for chunk := range slices.Chunk(values, width*rowsAtOnce) {
		query := insertQuery(statement, width, len(chunk), func(i int) string { return "$" + strconv.Itoa(i+1) })
		if _, err := tx.session.ExecContext(tx.ctx, query, chunk...); err != nil {
			return err
		}
	}
	return nil
}

func insertQuery(statement string, width, count int, placeholder func(i int) string) string {
	var query strings.Builder
	query.WriteString(statement)
	for i := range count {
		switch {
		case i == 0:
			query.WriteString(" VALUES (")
		case i%width == 0:
			query.WriteString("),(")
		default:
			query.WriteByte(',')
		}
		query.WriteString(placeholder(i))
	}
	query.WriteByte(')')
	return query.String()
}

type insertShape struct {
	statement string
	rows      int
}

// insertRows is on the path of every billed call. It goes to the driver itself,
// since database/sql copies every value, and uses ?, since the driver looks up
// each $N by name.
func (w *sqliteWriter) insertRows(statement string, width int, values []any) error {
	const rowsAtOnce = 16
	return w.Raw(func(conn any) error {
		for len(values) > 0 {
			// Powers of two keep the prepared statements few.
			rows := min(1<<(bits.Len(uint(len(values)/width))-1), rowsAtOnce)
			insert, err := w.preparedInsert(conn.(driver.Conn), insertShape{statement, rows}, width)
			if err != nil {
				return err
			}
			w.arguments = w.arguments[:0]
			for i, value := range values[:rows*width] {
				w.arguments = append(w.arguments, driver.NamedValue{Ordinal: i + 1, Value: value})
			}
			if _, err := insert.(driver.StmtExecContext).ExecContext(context.Background(), w.arguments); err != nil {
				return err
			}
			values = values[rows*width:]
		}
		return nil
	})
}

func (w *sqliteWriter) preparedInsert(conn driver.Conn, shape insertShape, width int) (insert driver.Stmt, err error) {
	if insert = w.inserts[shape]; insert != nil {
		return insert, nil
	}
	insert, err = conn.Prepare(insertQuery(shape.statement, width, shape.rows*width, func(int) string { return "?" }))
	if err == nil {
		w.inserts[shape] = insert
	}
	return insert, err
}
