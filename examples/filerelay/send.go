// The sending end: cut a folder into pieces, and wait until hubs have them all.

package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/time/rate"

	"slimhub/client"
)

func sendFolder(ctx context.Context, options client.Options, keys keys, folder string, bytesPerSecond uint) error {
	sender, err := client.NewSender(client.SenderOptions{Options: options})
	if err != nil {
		return err
	}
	defer func() { _ = sender.Close() }() // Flush has the last word

	limiter := rate.NewLimiter(rate.Inf, pieceDataBytes)
	if bytesPerSecond > 0 {
		limiter.SetLimit(rate.Limit(bytesPerSecond))
	}
	chunks := 0
	err = cutFolder(folder, func(p piece) error {
		plaintext, err := p.encode()
		if err != nil {
			return err
		}
		if err := limiter.WaitN(ctx, len(p.data)); err != nil {
			return err
		}
		chunks++
		id, payload := keys.seal(plaintext)
		return sender.Send(ctx, id, payload)
	})
	if err != nil {
		return err
	}
	if err := sender.Flush(ctx); err != nil {
		return err
	}
	fmt.Printf("sent %d chunks, all ACKed\n", chunks)
	return nil
}

// cutFolder emits every piece of a folder. A piece's data is reused afterwards.
func cutFolder(folder string, emit func(piece) error) error {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return err
	}
	buffer := make([]byte, pieceDataBytes)
	return filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, err := filepath.Rel(folder, path)
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		p := piece{path: name, header: header{ModifiedNs: info.ModTime().UnixNano()}}
		switch {
		case info.IsDir():
			p.Folder = true
			return emit(p)
		case path == folder:
			return fmt.Errorf("%s is not a folder", folder)
		case info.Mode().IsRegular():
			p.FileBytes, p.Executable = info.Size(), info.Mode()&0o100 != 0
			return cutFile(path, p, buffer, emit)
		}
		slog.Warn("not sent: neither a folder nor a regular file", "path", path)
		return nil
	})
}

func cutFile(path string, p piece, buffer []byte, emit func(piece) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // only read from
	for {
		p.data = buffer[:min(int64(len(buffer)), p.FileBytes-p.Offset)]
		if _, err := io.ReadFull(file, p.data); err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
		if err := emit(p); err != nil {
			return err
		}
		if p.Offset += int64(len(p.data)); p.Offset == p.FileBytes {
			return nil
		}
	}
}
