// The receiving end: write each piece where it belongs, and sync each batch
// before it is confirmed.

package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"slimhub/client"
)

type receiver struct {
	keys              keys
	root              *os.Root // refuses to follow a symbolic link out of the folder
	asideFolder       string
	written, setAside int
}

func newReceiver(keys keys, folder string) (*receiver, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(folder)
	return &receiver{keys: keys, root: root, asideFolder: folder + ".unusable"}, err
}

func receiveFolder(ctx context.Context, options client.ConsumerOptions, keys keys, folder string) error {
	r, err := newReceiver(keys, folder)
	if err != nil {
		return err
	}
	defer func() { _ = r.root.Close() }() // every batch has been synced
	err = client.Consume(ctx, options, r.handle)
	if errors.Is(err, context.Canceled) && !options.UntilDrained {
		err = nil // a signal is the only way to end it
	}
	fmt.Printf("received %d chunks\n", r.written)
	if r.setAside > 0 {
		err = errors.Join(err, fmt.Errorf("%d chunks could not be used, and are kept in %s", r.setAside, r.asideFolder))
	}
	return err
}

func (r *receiver) handle(chunks []client.Chunk) error {
	for _, chunk := range chunks {
		err := r.write(chunk)
		switch {
		case err == nil:
			r.written++
		case isOurFault(err):
			return err // the batch stays on the hub
		default:
			slog.Warn("setting a chunk aside", "id", hex.EncodeToString(chunk.ID[:]), "cause", err)
			if err := r.putAside(chunk); err != nil {
				return err
			}
		}
	}
	return syncFileSystem(r.root.Name())
}

// isOurFault tells trouble with this machine from a chunk that can never be used.
func isOurFault(err error) bool {
	var errno unix.Errno
	errors.As(err, &errno)
	switch errno {
	case unix.ENOSPC, unix.EDQUOT, unix.EIO, unix.EROFS, unix.EACCES, unix.EMFILE, unix.ENFILE, unix.ENOMEM:
		return true
	}
	return false
}

func (r *receiver) write(chunk client.Chunk) error {
	plaintext, err := r.keys.open(chunk.ID, chunk.Payload)
	if err != nil {
		return fmt.Errorf("not sealed with this key: %w", err)
	}
	p, err := decodePiece(plaintext)
	if err != nil {
		return err
	}
	if p.Folder {
		return r.root.MkdirAll(p.path, 0o755)
	}
	if err := r.root.MkdirAll(filepath.Dir(p.path), 0o755); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if p.Executable {
		mode = 0o755
	}
	file, err := r.root.OpenFile(p.path, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return err
	}
	if err = file.Truncate(p.FileBytes); err == nil {
		_, err = file.WriteAt(p.data, p.Offset)
	}
	return errors.Join(err, file.Close())
}

// putAside keeps a chunk as it came, so that confirming it loses nothing.
func (r *receiver) putAside(chunk client.Chunk) error {
	if err := os.MkdirAll(r.asideFolder, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.asideFolder, hex.EncodeToString(chunk.ID[:])), chunk.Payload, 0o600); err != nil {
		return err
	}
	r.setAside++
	return syncFileSystem(r.asideFolder)
}

// syncFileSystem makes a whole batch durable, new names too, in one call.
func syncFileSystem(folder string) error {
	file, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(file.Fd()))), file.Close())
}
