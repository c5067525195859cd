package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// OpenTofu fetches each Git module with git, at any depth of modules, and keeps no record of the
// commit. So git itself is configured: to note each checkout, and for a destroy to find those again.

// checkoutHook appends a line for the commit, and one for each ref at it. Its first argument is all zeros after a clone.
const checkoutHook = `#!/bin/sh
url=$(git config remote.origin.url)
note() { printf '%s\t%s\t%s\n' "$url" "$1" "$(git rev-parse HEAD)" >>"$(dirname "$0")/checkouts"; }
note ""
case $1 in *[!0]*) ;; *) note HEAD ;; esac
for ref in $(git symbolic-ref --quiet HEAD || git for-each-ref --points-at=HEAD --format='%(refname)' refs/tags); do note "$ref"; done
`

// gitConfig is settings for git, as keys and values.
type gitConfig [][2]string

// env adds the settings to those that the template's env may have.
func (c gitConfig) env() (env []string) {
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	for _, setting := range c {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, setting[1]))
		count++
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", count))
}

// noteCheckouts returns the settings with which git leaves in dir what notedCommits reads.
func noteCheckouts(dir string) (gitConfig, error) {
	return gitConfig{{"core.hooksPath", dir}}, os.WriteFile(filepath.Join(dir, "post-checkout"), []byte(checkoutHook), 0o700)
}

func notedCommits(dir string) (commits []state.Commit, _ error) {
	text, err := os.ReadFile(filepath.Join(dir, "checkouts"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); len(fields) == 3 {
			if commit := (state.Commit{URL: fields[0], Ref: fields[1], ID: fields[2]}); !slices.Contains(commits, commit) {
				commits = append(commits, commit)
			}
		}
	}
	return commits, err
}

// pinCommits returns the settings with which git takes each repository from a copy in dir, whose refs
// are back at the commits. Where that fails, it says so and leaves the repository as it is now: a
// destroy with newer code is better than none.
func (r *runner) pinCommits(ctx context.Context, dir string, commits []state.Commit) (config gitConfig) {
	var urls []string
	for _, commit := range commits {
		if !slices.Contains(urls, commit.URL) {
			urls = append(urls, commit.URL)
		}
	}
	for i, url := range urls {
		clone := filepath.Join(dir, fmt.Sprint(i, ".git"))
		if err := cloneAt(ctx, url, clone, commits); err != nil {
			fmt.Fprintln(os.Stdout, r.secrets.Redact(fmt.Sprintf("warning: using %s as it is now, since the commit that was applied cannot be fetched: %v", url, err)))
		} else {
			config = append(config, [2]string{"url." + clone + ".insteadOf", url})
		}
	}
	// A submodule may not come from a folder otherwise.
	return append(config, [2]string{"protocol.file.allow", "always"})
}

func cloneAt(ctx context.Context, url, clone string, commits []state.Commit) error {
	steps := [][]string{{"clone", "--bare", "--quiet", "--", url, "."}}
	for i, commit := range commits {
		if commit.URL != url {
			continue
		}
		// A branch of its own keeps the commit in clones of the copy.
		branch := fmt.Sprint("refs/heads/sluice-applied-", i)
		steps = append(steps, []string{"fetch", "--quiet", "origin", commit.ID + ":" + branch})
		switch commit.Ref {
		case "":
		case "HEAD":
			steps = append(steps, []string{"symbolic-ref", "HEAD", branch})
		default:
			steps = append(steps, []string{"update-ref", commit.Ref, commit.ID})
		}
	}
	if err := os.Mkdir(clone, 0o700); err != nil {
		return err
	}
	for _, args := range steps {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir = clone
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w %s", args[0], err, strings.TrimSpace(string(output)))
		}
	}
	return nil
}
