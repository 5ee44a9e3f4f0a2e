package main

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	dapr "github.com/dapr/go-sdk/client"
	"github.com/dapr/go-sdk/service/common"
	daprgrpc "github.com/dapr/go-sdk/service/grpc"
	daprhttp "github.com/dapr/go-sdk/service/http"
)

var retries atomic.Int32

func receive(e *common.TopicEvent) common.SubscriptionResponseStatus {
	report(fields{
		"type":        "event",
		"id":          e.ID,
		"pubsub":      e.PubsubName,
		"topic":       e.Topic,
		"contentType": e.DataContentType,
		"data":        e.Data,
	})
	switch {
	case e.Data == "drop":
		return common.SubscriptionResponseStatusDrop
	case e.Data == "retry" && retries.Add(1) <= 2:
		return common.SubscriptionResponseStatusRetry
	}
	return common.SubscriptionResponseStatusSuccess
}

func handle(_ context.Context, e *common.TopicEvent) (retry bool, err error) {
	answer := receive(e)
	if answer == common.SubscriptionResponseStatusSuccess {
		return false, nil
	}
	return answer == common.SubscriptionResponseStatusRetry, errors.New(string(answer))
}

func serve(service common.Service) error {
	subscription := &common.Subscription{PubsubName: pubsubName, Topic: topic, Route: "/orders"}
	if err := service.AddTopicEventHandler(subscription, handle); err != nil {
		return err
	}
	return service.Start()
}

func appAddress() string {
	return "127.0.0.1:" + os.Getenv("APP_PORT")
}

func serveHTTP() error {
	return serve(daprhttp.NewService(appAddress()))
}

func serveGRPC() error {
	service, err := daprgrpc.NewService(appAddress())
	if err != nil {
		return err
	}
	return serve(service)
}

func stream() error {
	client, err := dapr.NewClient()
	if err != nil {
		return err
	}
	options := dapr.SubscriptionOptions{PubsubName: pubsubName, Topic: topic}
	if _, err := client.SubscribeWithHandler(context.Background(), options, receive); err != nil {
		return err
	}
	select {}
}
