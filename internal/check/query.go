package check

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

const (
	maxQueryBytes = 4096
	stringPattern = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"
)

var (
	// queryPart cuts PromQL into comments, strings and the text between them.
	queryPart = regexp.MustCompile(`#[^\r\n]*|` + stringPattern + "|[^#\"'`]+|.")
	oneString = regexp.MustCompile(`^(?:` + stringPattern + `)$`)
	// bareValue is a number, a duration or a name.
	bareValue = regexp.MustCompile(`^[\w.:]+$`)
)

// substituteQuery replaces variables so that no value can change what the query means.
func substituteQuery(query string, target *fleetv1.SyncTarget) (string, error) {
	var result strings.Builder
	isRegexp := false
	for _, part := range queryPart.FindAllString(query, -1) {
		var err error
		switch {
		case part[0] == '#':
		case oneString.MatchString(part):
			part, err = substituteString(part, isRegexp, target)
		default:
			if operator := strings.TrimSpace(part); operator != "" {
				isRegexp = strings.HasSuffix(operator, "~")
			}
			part, err = manifest.SubstituteText(part, target, checkBare)
		}
		if err != nil {
			return "", err
		}
		if result.WriteString(part); result.Len() > maxQueryBytes {
			return "", fmt.Errorf("with the variables of SyncTarget %s it is over the limit of %s", target.Name, conditions.Size(maxQueryBytes))
		}
	}
	return result.String(), nil
}

func substituteString(literal string, isRegexp bool, target *fleetv1.SyncTarget) (string, error) {
	quote := literal[0]
	literal, err := manifest.SubstituteText(literal, target, func(value string) (string, error) {
		if isRegexp {
			value = regexp.QuoteMeta(value)
		}
		if quote == '`' {
			return value, nil
		}
		quoted := strconv.Quote(value)
		if value = quoted[1 : len(quoted)-1]; quote == '\'' {
			value = strings.NewReplacer(`\"`, `"`, `'`, `\'`, `\\`, `\\`).Replace(value)
		}
		return value, nil
	})
	// Backticks have no escapes, and a backslash before a variable would undo one.
	if err == nil && !oneString.MatchString(literal) {
		err = errors.New("a variable's value would end its string; put it in double quotes, with no backslash before it")
	}
	return literal, err
}

func checkBare(value string) (string, error) {
	if !bareValue.MatchString(value) {
		return "", fmt.Errorf("%q is no number, duration or name, so it must be in quotes", conditions.Truncate(value, 64))
	}
	return value, nil
}
