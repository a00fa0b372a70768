package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// A released migration is never edited: a change is a new file.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

const versionTable = "schema_version"

// migrate brings the store up to this release's format, and leaves a newer one untouched.
func migrate(ctx context.Context, pool *sql.DB, dialect goose.Dialect) error {
	files, err := fs.Sub(migrationFiles, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, pool, files, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	if err := checkFormat(stored); err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrating from format %d: %w", stored, err)
	}
	return nil
}

func checkFormat(stored int64) error {
	files, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return err
	}
	known, err := goose.NumericComponent(files[len(files)-1].Name())
	if err == nil && stored > known {
		err = fmt.Errorf("a newer release wrote it (format %d; this release reads up to %d); run that release, or restore an older backup", stored, known)
	}
	return err
}
