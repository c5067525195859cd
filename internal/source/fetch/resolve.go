package fetch

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/sluice-fleet/sluice/internal/source"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/source/remote"
)

var (
	commitHash  = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	shortCommit = regexp.MustCompile(`^[0-9a-fA-F]{7,39}$`)
)

// resolved is what a source's ref or version stands for.
type resolved struct {
	entry remote.Entry
	// tag is a tag or a chart's version, and empty for a branch or a revision.
	tag  string
	path string
}

func serverOf(spec fleetv1.Source) remote.Server {
	switch {
	case spec.Git != nil:
		return remote.Server{Protocol: remote.Git, URL: spec.Git.URL}
	case spec.OCI != nil:
		return remote.Server{Protocol: remote.OCI, URL: spec.OCI.URL}
	case strings.HasPrefix(spec.Chart.Repository, "oci://"):
		return remote.Server{Protocol: remote.OCI, URL: strings.TrimSuffix(spec.Chart.Repository, "/") + "/" + spec.Chart.Name}
	}
	return remote.Server{Protocol: remote.ChartRepository, URL: strings.TrimSuffix(spec.Chart.Repository, "/")}
}

func (a *attempt) resolve(ctx context.Context) (found resolved, err error) {
	switch spec := a.spec; {
	case spec.Git != nil:
		found, err = a.resolveRef(ctx, cmp.Or(spec.Git.Ref, "HEAD"))
		found.path = spec.Git.Path
	case spec.OCI != nil:
		found, err = a.resolveTag(ctx, cmp.Or(spec.OCI.Ref, "latest"))
		found.path = spec.OCI.Path
	case a.server.Protocol == remote.OCI:
		found, err = a.resolveChartTag(ctx, spec.Chart)
	default:
		found, err = a.resolveInIndex(ctx, spec.Chart)
	}
	return found, err
}

func (a *attempt) resolveRef(ctx context.Context, ref string) (resolved, error) {
	if commitHash.MatchString(ref) {
		return resolved{entry: remote.Entry{Revision: strings.ToLower(ref)}}, nil
	}
	refs, err := a.list(ctx, "")
	if err != nil {
		return resolved{}, err
	}
	var matches []resolved
	for _, name := range []string{ref, "refs/tags/" + ref, "refs/heads/" + ref} {
		if entry, found := refs[name]; found {
			match := resolved{entry: entry}
			if tag, isTag := strings.CutPrefix(name, "refs/tags/"); isTag {
				match.tag = tag
			}
			matches = append(matches, match)
		}
	}
	switch {
	// Whoever may push a tag could otherwise stand in for a protected branch.
	case len(matches) > 1 && matches[0].entry != matches[1].entry:
		return resolved{}, conditions.Problemf(fleetv1.ReasonInvalidSource, "%s is both a branch and a tag; write refs/heads/%[1]s or refs/tags/%[1]s", ref)
	case len(matches) > 0:
		return matches[0], nil
	case shortCommit.MatchString(ref):
		return resolved{}, conditions.Problemf(fleetv1.ReasonSourceNotFound, "the repository has no branch or tag %s; a commit needs all 40 digits", ref)
	case ref == "HEAD":
		return resolved{}, conditions.Problemf(fleetv1.ReasonSourceNotFound, "the repository has no default branch; set ref")
	}
	return resolved{}, conditions.Problemf(fleetv1.ReasonSourceNotFound, "the repository has no branch or tag %s", ref)
}

func (a *attempt) resolveTag(ctx context.Context, tag string) (resolved, error) {
	if strings.Contains(tag, ":") {
		return resolved{entry: remote.Entry{Revision: tag}}, nil
	}
	entries, err := a.list(ctx, tag)
	return resolved{entry: entries[tag], tag: tag}, err
}

// resolveChartTag knows that a tag has an underscore where its version has a plus.
func (a *attempt) resolveChartTag(ctx context.Context, chart *fleetv1.ChartSource) (resolved, error) {
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(chart.Version, "v")); err == nil {
		found, err := a.resolveTag(ctx, strings.ReplaceAll(chart.Version, "+", "_"))
		// The tag may differ by a leading v.
		if problem, _ := conditions.FromProblem(err); problem.Reason != fleetv1.ReasonSourceNotFound {
			return found, err
		}
	}
	tags, err := a.list(ctx, "")
	if err != nil {
		return resolved{}, err
	}
	var versions []string
	for tag := range tags {
		versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
	}
	version, err := pickVersion(chart, versions)
	if err != nil {
		return resolved{}, err
	}
	return a.resolveTag(ctx, strings.ReplaceAll(version, "+", "_"))
}

func (a *attempt) resolveInIndex(ctx context.Context, chart *fleetv1.ChartSource) (resolved, error) {
	entries, err := a.list(ctx, "")
	if err != nil {
		return resolved{}, err
	}
	var versions []string
	for name := range entries {
		if version, isOfChart := strings.CutPrefix(name, chart.Name+"/"); isOfChart {
			versions = append(versions, version)
		}
	}
	version, err := pickVersion(chart, versions)
	return resolved{entry: entries[chart.Name+"/"+version], tag: version}, err
}

// pickVersion returns the exact version, or else the highest in the range.
func pickVersion(chart *fleetv1.ChartSource, versions []string) (string, error) {
	if slices.Contains(versions, chart.Version) {
		return chart.Version, nil
	}
	wanted := cmp.Or(chart.Version, "*")
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return "", conditions.Problemf(fleetv1.ReasonInvalidSource, "%q is neither a version nor a range such as 1.2.x", wanted)
	}
	var parsed []*semver.Version
	for _, text := range versions {
		if version, err := semver.NewVersion(text); err == nil {
			parsed = append(parsed, version)
		}
	}
	if len(parsed) == 0 {
		return "", conditions.Problemf(fleetv1.ReasonSourceNotFound, "the repository has no chart %s", chart.Name)
	}
	slices.SortFunc(parsed, func(a, b *semver.Version) int { return cmp.Or(b.Compare(a), cmp.Compare(b.Original(), a.Original())) })
	if i := slices.IndexFunc(parsed, constraint.Check); i >= 0 {
		return parsed[i].Original(), nil
	}
	return "", conditions.Problemf(fleetv1.ReasonSourceNotFound, "chart %s has no version %s; its highest is %s", chart.Name, wanted, parsed[0].Original())
}

// versionOf returns what people call some content.
func versionOf(content source.Content, tag, revision string) string {
	const maxLength, shortLength = 128, 12
	if content.Chart != nil {
		tag = content.Chart.Version
	}
	revision = revision[strings.IndexByte(revision, ':')+1:]
	return conditions.Truncate(cmp.Or(tag, revision[:min(len(revision), shortLength)]), maxLength)
}
