package webhook

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/escape"
)

// slackMessage turns off all that would make markup, a link or a mention of a cluster's text.
type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	Parse       string `json:"parse"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// cloudEvent follows CloudEvents 1.0. Receivers rest on these names, and on those of eventData.
type cloudEvent struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject,omitempty"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            eventData `json:"data"`
}

type eventData struct {
	Namespace   string   `json:"namespace"`
	Placement   string   `json:"placement,omitempty"`
	Run         string   `json:"run,omitempty"`
	Version     string   `json:"version,omitempty"`
	Targets     []string `json:"targets,omitempty"`
	TargetCount int64    `json:"targetCount,omitempty"`
	Summary     string   `json:"summary"`
	Cause       string   `json:"cause"`
	NextCommand string   `json:"nextCommand"`
}

func encode(notifier *fleetv1.Notifier, message fleetv1.Notification) (body []byte, contentType string, err error) {
	summary, command := describe(notifier.Namespace, message)
	switch notifier.Spec.Format {
	case fleetv1.FormatSlack:
		text := fmt.Sprintf("%s\n%s\nNext: %s", escape.Line(summary), escape.Line(message.Cause), command)
		body, err = json.Marshal(slackMessage{Text: slackEscaper.Replace(text), Parse: "none"})
		return body, "application/json", err
	case fleetv1.FormatCloudEvents:
		body, err = json.Marshal(cloudEvent{
			SpecVersion: "1.0", ID: message.ID, Type: "dev.sluice.fleet." + string(message.Event) + ".v1", Subject: message.RunName, Time: message.Time.UTC(),
			Source:          fmt.Sprintf("/apis/%s/namespaces/%s/notifiers/%s", fleetv1.GroupVersion, notifier.Namespace, notifier.Name),
			DataContentType: "application/json",
			Data: eventData{
				Namespace: notifier.Namespace, Placement: message.PlacementName, Run: message.RunName, Version: message.Version,
				Targets: message.TargetNames, TargetCount: message.TargetCount, Summary: summary, Cause: message.Cause, NextCommand: command,
			},
		})
		return body, "application/cloudevents+json", err
	}
	return nil, "", conditions.Problemf(fleetv1.ReasonUnknownPolicy, "the format is %s, which this manager does not know; upgrade Sluice, or choose another", notifier.Spec.Format)
}

// describe returns a message's first line, and the command that a person would run next.
func describe(namespace string, message fleetv1.Notification) (summary, command string) {
	run := fmt.Sprintf("Run %s (%s %s)", message.RunName, message.PlacementName, message.Version)
	targets := strings.Join(message.TargetNames, ", ")
	if more := message.TargetCount - int64(len(message.TargetNames)); more > 0 {
		targets += fmt.Sprintf(" and %d more", more)
	}
	clusters := conditions.Count(int(message.TargetCount), "cluster")
	summary, command = string(message.Event), "fleet"
	switch message.Event {
	case fleetv1.NotifyApprovalNeeded:
		summary, command = run+" needs an approval", "approve "+message.RunName
	case fleetv1.NotifyRunStarted:
		summary, command = run+" has started", "status "+message.RunName+" --watch"
	case fleetv1.NotifyRunStopped:
		summary, command = run+" is stopped", "start "+message.RunName
	case fleetv1.NotifyRunSucceeded:
		summary = run + " has succeeded"
	case fleetv1.NotifyRunFailed:
		summary, command = run+" has failed", "status "+message.RunName
	case fleetv1.NotifyTargetLost:
		summary, command = clusters+" lost: "+targets, "fleet --problems"
	case fleetv1.NotifyTargetRecovered:
		summary = clusters + " recovered: " + targets
	}
	return summary, "kubectl sluice " + command + " -n " + namespace
}
