package tree

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/helm/chartfiles"
)

const maxUnpackedBytes = 128 << 20

// Format is how an Archive is packed.
type Format int

// The formats.
const (
	// File is a single file, of the Archive's name.
	File Format = iota
	// Tar may be gzipped.
	Tar
	// Chart is what `helm package` writes.
	Chart
	// GitPack has the commit that is the Archive's name.
	GitPack
)

// Archive is some of a source, as it was downloaded.
type Archive struct {
	Format Format
	Name   string
	Data   []byte
}

func (t *tree) unpack(archive Archive) error {
	switch archive.Format {
	case Tar:
		return t.unpackTar(archive.Data)
	case GitPack:
		return t.unpackGit(archive.Data, plumbing.NewHash(archive.Name))
	case Chart:
		files, err := chartfiles.Unpack(archive.Data)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			err = cmp.Or(err, t.add(name, newFile(files[name])))
		}
		return err
	default:
		return t.add(archive.Name, newFile(archive.Data))
	}
}

func (t *tree) unpackTar(data []byte) (err error) {
	var stream io.Reader = bytes.NewReader(data)
	if gzipped.Is(data) {
		if stream, err = gzip.NewReader(stream); err != nil {
			return fmt.Errorf("unpacking the archive: %w", err)
		}
	}
	// The sizes are checked before the files are read, and a header counts too.
	const headerBytes = 512
	for reader, size := tar.NewReader(stream), int64(0); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("unpacking the archive: %w", err)
		}
		if size += headerBytes + min(header.Size, maxUnpackedBytes); size > maxUnpackedBytes {
			return invalid("the archive unpacks to over %s", conditions.Size(maxUnpackedBytes))
		}
		if err := t.addFromTar(header, reader); err != nil {
			return err
		}
	}
}

func (t *tree) addFromTar(header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return t.add(header.Name, newFolder())
	case tar.TypeSymlink:
		link := newFile([]byte(header.Linkname))
		link.isLink = true
		return t.add(header.Name, link)
	case tar.TypeLink:
		data, err := t.readFile(header.Linkname)
		return cmp.Or(err, t.add(header.Name, newFile(data)))
	case tar.TypeReg, tar.TypeGNUSparse:
		data := make([]byte, header.Size)
		if _, err := io.ReadFull(content, data); err != nil {
			return fmt.Errorf("unpacking %s: %w", header.Name, err)
		}
		return t.add(header.Name, newFile(data))
	}
	return nil
}

func (t *tree) unpackGit(pack []byte, hash plumbing.Hash) error {
	objects := memory.NewStorage()
	if err := packfile.UpdateObjectStorage(objects, bytes.NewReader(pack)); err != nil {
		return fmt.Errorf("unpacking the repository: %w", err)
	}
	commit, err := object.GetCommit(objects, hash)
	if err != nil {
		return conditions.Problemf(fleetv1.ReasonSourceNotFound, "the repository has no commit %s", hash)
	}
	return t.addGitTree(objects, ".", commit.TreeHash)
}

func (t *tree) addGitTree(objects *memory.Storage, folder string, hash plumbing.Hash) error {
	listed, err := object.GetTree(objects, hash)
	if err != nil {
		return fmt.Errorf("unpacking %s: %w", folder, err)
	}
	for _, item := range listed.Entries {
		name := folder + "/" + item.Name
		if item.Mode == filemode.Dir {
			if err = t.add(name, newFolder()); err == nil {
				err = t.addGitTree(objects, name, item.Hash)
			}
		} else {
			read := func() ([]byte, error) { return readBlob(objects, item.Hash) }
			err = t.add(name, &entry{read: read, isLink: item.Mode == filemode.Symlink, isSubmodule: item.Mode == filemode.Submodule})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readBlob(objects *memory.Storage, hash plumbing.Hash) ([]byte, error) {
	blob, err := objects.EncodedObject(plumbing.BlobObject, hash)
	if err != nil {
		return nil, err
	}
	reader, err := blob.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}
