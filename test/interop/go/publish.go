package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"

	dapr "github.com/dapr/go-sdk/client"
	_ "google.golang.org/genproto/googleapis/rpc/errdetails" // Lets a status decode its details.
	"google.golang.org/grpc/status"
)

type event struct {
	ID          string `json:"id"`
	ContentType string `json:"contentType"`
	Data        any    `json:"data"`
}

func (e event) entry() (dapr.PublishEventsEvent, error) {
	entry := dapr.PublishEventsEvent{EntryID: e.ID, ContentType: e.ContentType}
	var err error
	switch e.ContentType {
	case "application/json":
		entry.Data, err = json.Marshal(e.Data)
	case "application/octet-stream":
		entry.Data, err = base64.StdEncoding.DecodeString(e.Data.(string))
	default:
		entry.Data = []byte(e.Data.(string))
	}
	return entry, err
}

type publisher func(client dapr.Client, pubsub string, entries []dapr.PublishEventsEvent) error

func publishEach(client dapr.Client, pubsub string, entries []dapr.PublishEventsEvent) error {
	for _, entry := range entries {
		err := client.PublishEvent(context.Background(), pubsub, topic, entry.Data,
			dapr.PublishEventWithContentType(entry.ContentType),
			dapr.PublishEventWithMetadata(map[string]string{"cloudevent.id": entry.EntryID}))
		if err != nil {
			return err
		}
	}
	return nil
}

func publishBulk(client dapr.Client, pubsub string, entries []dapr.PublishEventsEvent) error {
	events := make([]any, len(entries))
	for i, entry := range entries {
		events[i] = entry
	}
	return client.PublishEvents(context.Background(), pubsub, topic, events).Error
}

func publishWith(publish publisher, pubsub, eventsJSON string) error {
	var events []event
	if err := json.Unmarshal([]byte(eventsJSON), &events); err != nil {
		return err
	}
	entries := make([]dapr.PublishEventsEvent, len(events))
	for i, e := range events {
		entry, err := e.entry()
		if err != nil {
			return err
		}
		entries[i] = entry
	}

	client, err := dapr.NewClient()
	if err != nil {
		return err
	}
	defer client.Close()
	if err := publish(client, pubsub, entries); err != nil {
		report(fields{"type": "refused", "error": fmt.Sprint(err, status.Convert(err).Details())})
	} else {
		report(fields{"type": "published"})
	}
	return nil
}
