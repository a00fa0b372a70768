package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Snapshot hands send a consistent copy of a SQLite store, with its size. Writes go on meanwhile.
func (db *DB) Snapshot(ctx context.Context, send func(snapshot io.Reader, size int64) error) error {
	if db.Shared() {
		return errors.New("this store is PostgreSQL; back it up with pg_dump")
	}
	// Beside the store: the system's temporary folder may be small, or memory.
	dir, err := os.MkdirTemp(filepath.Dir(db.writer.path), "snapshot-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "store.db")
	if _, err := db.pool.ExecContext(ctx, `VACUUM INTO $1`, path); err != nil {
		return fmt.Errorf("copying the store: %w", err)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return send(file, info.Size())
}

// SaveBackup writes a snapshot to a new private file. The file appears only once it is whole and has been checked.
func SaveBackup(ctx context.Context, path string, snapshot io.Reader) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists; name a new file", path)
	}
	return withCheckedCopy(ctx, filepath.Dir(path), snapshot, func(checked string) error { return os.Rename(checked, path) })
}

// Restore makes backup the SQLite store at path, which no process may have open.
// The store that was there is kept, and its new name returned.
func Restore(ctx context.Context, backup, path string) (kept string, err error) {
	source, err := os.Open(backup)
	if err != nil {
		return "", err
	}
	defer func() { _ = source.Close() }()
	if info, err := os.Stat(backup + "-wal"); err == nil && info.Size() > 0 {
		return "", fmt.Errorf("%s has recent changes in its -wal file; restore a file made by `caddy scirouter backup`", backup)
	}
	path, unlock, err := claim(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = unlock() }()
	err = withCheckedCopy(ctx, filepath.Dir(path), source, func(checked string) error {
		if kept, err = setAside(path); err != nil {
			return err
		}
		return os.Rename(checked, path)
	})
	return kept, err
}

// setAside renames a store together with its log, which would otherwise be applied to the next one.
func setAside(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return "", errors.Join(err, os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm"))
	}
	kept := path + ".replaced-" + time.Now().UTC().Format("20060102T150405.000")
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Rename(path+suffix, kept+suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return "", err
		}
	}
	return kept, nil
}

func withCheckedCopy(ctx context.Context, dir string, source io.Reader, use func(path string) error) error {
	file, err := os.CreateTemp(dir, ".scirouter-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = io.Copy(file, source)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	path, err := filepath.Abs(file.Name())
	if err != nil {
		return err
	}
	if err := checkFile(ctx, path); err != nil {
		return fmt.Errorf("not a usable SciRouter backup: %w", err)
	}
	return use(path)
}

func checkFile(ctx context.Context, path string) error {
	pool, err := sql.Open("sqlite", sqliteAddress(path, "query_only(1)"))
	if err != nil {
		return err
	}
	defer func() { _ = pool.Close() }()
	var verdict string
	if err := pool.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return errors.New(verdict)
	}
	var stored int64
	if err := pool.QueryRowContext(ctx, `SELECT MAX(version_id) FROM `+versionTable).Scan(&stored); err != nil {
		return err
	}
	return checkFormat(stored)
}
