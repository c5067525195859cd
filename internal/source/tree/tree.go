// Package tree unpacks a downloaded source in memory, and builds one of its paths. It runs in a child
// process, and reads nothing from the disk or the network.
package tree

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const (
	maxEntries = 200_000
	// maxLinks is how many symbolic links one path may lead through.
	maxLinks = 40
)

// entry is a folder, a file, a symbolic link or a submodule.
type entry struct {
	// children is nil for all but a folder.
	children map[string]*entry
	// read returns a file's content, or a link's target.
	read                func() ([]byte, error)
	isLink, isSubmodule bool
}

func newFolder() *entry { return &entry{children: map[string]*entry{}} }

func newFile(data []byte) *entry { return &entry{read: func() ([]byte, error) { return data, nil }} }

func (e *entry) isFolder() bool { return e.children != nil }

// tree is a source's files. Its paths have slashes, and are relative to its root.
type tree struct {
	root    *entry
	entries int
	// bytesRead bounds what links to one file, or to one folder, can multiply it to.
	bytesRead int
}

func invalid(format string, args ...any) error {
	return conditions.Problemf(fleetv1.ReasonInvalidSource, format, args...)
}

func leaves(name string) error { return invalid("%q leaves the source", name) }

func (t *tree) add(name string, added *entry) error {
	clean := path.Clean(name)
	if !fs.ValidPath(clean) {
		return leaves(name)
	}
	folder, parts := t.root, strings.Split(clean, "/")
	for i, part := range parts {
		switch next, isLast := folder.children[part], i == len(parts)-1; {
		case isLast && !added.isFolder():
			folder.children[part] = added
		case part == ".", next != nil && next.isFolder():
			folder = cmp.Or(next, folder)
			continue
		case next != nil:
			return invalid("%q is below something that is no folder", name)
		default:
			folder.children[part] = newFolder()
			folder = folder.children[part]
		}
		if t.entries++; t.entries > maxEntries {
			return invalid("the source has over %d files and folders", maxEntries)
		}
	}
	return nil
}

// find returns what is at a path, and that path without links.
func (t *tree) find(name string) (found *entry, resolved string, _ error) {
	// trail has the entries that at names, after the root.
	trail, at, rest := []*entry{t.root}, []string{}, strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		part := rest[0]
		switch rest, found = rest[1:], trail[len(at)].children[part]; {
		case part == "" || part == ".":
		case part == ".." && len(at) == 0:
			return nil, "", leaves(name)
		case part == "..":
			trail, at = trail[:len(at)], at[:len(at)-1]
		case found == nil:
			return nil, "", conditions.Problemf(fleetv1.ReasonSourceNotFound, "the source has no %q", name)
		case found.isSubmodule:
			return nil, "", invalid("%q is a submodule, which is not fetched; give it a source of its own", path.Join(append(at, part)...))
		case found.isLink:
			target, err := follow(found, name, links)
			if err != nil {
				return nil, "", err
			}
			links, rest = links+1, append(target, rest...)
		default:
			trail, at = append(trail, found), append(at, part)
		}
	}
	return trail[len(at)], path.Join(append([]string{"."}, at...)...), nil
}

// follow returns the parts of a link's target. name has led to it through some other links.
func follow(link *entry, name string, links int) ([]string, error) {
	target, err := link.read()
	switch {
	case err != nil:
		return nil, err
	case links == maxLinks:
		return nil, invalid("%q leads through over %d symbolic links", name, maxLinks)
	case path.IsAbs(string(target)):
		return nil, leaves(name)
	}
	return strings.Split(string(target), "/"), nil
}

func (t *tree) readFile(name string) ([]byte, error) {
	found, _, err := t.find(name)
	if err != nil {
		return nil, err
	}
	if found.isFolder() {
		return nil, fmt.Errorf("%q is a folder", name)
	}
	data, err := found.read()
	if t.bytesRead += len(data); t.bytesRead > maxUnpackedBytes {
		return nil, invalid("the files that are read take over %s", conditions.Size(maxUnpackedBytes))
	}
	return data, err
}

// walk visits the files below a folder in order, by their paths from it. It passes over what skip picks.
func (t *tree) walk(top string, skip func(name string, isFolder bool) bool, visit func(name string) error) error {
	for queue, visited := []string{"."}, 0; len(queue) > 0; visited++ {
		name := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		found, _, err := t.find(top + "/" + name)
		switch {
		case visited > maxEntries:
			return invalid("%q has over %d files and folders, with its links followed", top, maxEntries)
		// A link that leads nowhere counts as a file, and fails only if it is read.
		case name != "." && skip(name, err == nil && found.isFolder()):
		case err != nil:
			return err
		case found.isFolder():
			for _, child := range slices.Backward(slices.Sorted(maps.Keys(found.children))) {
				queue = append(queue, path.Join(name, child))
			}
		default:
			if err := visit(name); err != nil {
				return err
			}
		}
	}
	return nil
}
