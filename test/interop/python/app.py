"""The Python SDK's side of the protocol that ../protocol.ts describes."""

import base64
import itertools
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import flask
import grpc
from dapr.clients import DaprClient
from dapr.clients.exceptions import DaprGrpcError
from dapr.clients.grpc._request import BulkPublishEntry
from dapr.ext.flask import DaprApp
from dapr.ext.grpc import App, SubscriptionMessage, TopicEventResponse

PUBSUB = "pubsub"
TOPIC = "orders"
LOOPBACK = "127.0.0.1"

retries = itertools.count(1)


def report(**line):
    # One write, so that the lines of two threads cannot mix.
    os.write(sys.stdout.fileno(), f"report: {json.dumps(line)}\n".encode())


def payload(event):
    match event["contentType"]:
        case "application/json":
            return json.dumps(event["data"])
        case "application/octet-stream":
            return base64.b64decode(event["data"])
        case _:
            return event["data"]


def publish_each(client, pubsub, events):
    for event in events:
        client.publish_event(
            pubsub,
            TOPIC,
            payload(event),
            publish_metadata={"cloudevent.id": event["id"]},
            data_content_type=event["contentType"],
        )


def publish_bulk(client, pubsub, events):
    entries = [
        BulkPublishEntry(
            payload(event), content_type=event["contentType"], entry_id=event["id"]
        )
        for event in events
    ]
    failed = client.publish_events(pubsub, TOPIC, entries).failed_entries
    if failed:
        raise RuntimeError(failed[0].error)


def publish_with(publish, pubsub, events_json):
    with DaprClient() as client:
        try:
            publish(client, pubsub, json.loads(events_json))
        except DaprGrpcError as error:
            report(type="refused", error=f"{error.details()} {error.error_code()}")
        else:
            report(type="published")


def receive(**event):
    report(type="event", **event)
    if event["data"] == "drop":
        return "DROP"
    return "RETRY" if event["data"] == "retry" and next(retries) <= 2 else "SUCCESS"


def on_message(message: SubscriptionMessage) -> TopicEventResponse:
    status = receive(
        id=message.id(),
        pubsub=message.pubsub_name(),
        topic=message.topic(),
        contentType=message.data_content_type(),
        data=message.data() or base64.b64encode(message.raw_data()).decode(),
    )
    return TopicEventResponse(status.lower())


def serve_http():
    app = flask.Flask(__name__)

    @DaprApp(app).subscribe(PUBSUB, TOPIC)
    def on_request():
        event = flask.request.json
        status = receive(
            id=event["id"],
            pubsub=event["pubsubname"],
            topic=event["topic"],
            contentType=event["datacontenttype"],
            data=event.get("data") or event["data_base64"],
        )
        return {"status": status}

    app.run(LOOPBACK, int(os.environ["APP_PORT"]))


class BatchReporter(grpc.ServerInterceptor):
    """The SDK hands over a batch's entries one at a time, so only the call shows it."""

    def intercept_service(self, continuation, handler_call_details):
        if "OnBulkTopicEvent" in handler_call_details.method:
            report(type="batch")
        return continuation(handler_call_details)


def serve_grpc(topic):
    app = App(thread_pool=ThreadPoolExecutor(), interceptors=[BatchReporter()])
    app.subscribe(PUBSUB, topic)(on_message)
    app.run(int(os.environ["APP_PORT"]), LOOPBACK)


def stream():
    with DaprClient() as client:
        subscription = client.subscribe(PUBSUB, TOPIC)
        for message in subscription:
            subscription.respond(message, on_message(message).status)


match sys.argv[1:]:
    case ["publish", pubsub, events_json]:
        publish_with(publish_each, pubsub, events_json)
    case ["publish-bulk", pubsub, events_json]:
        publish_with(publish_bulk, pubsub, events_json)
    case ["http"]:
        serve_http()
    case ["grpc"]:
        serve_grpc(TOPIC)
    case ["grpc-bulk"]:
        # The SDK cannot ask for batches. A Subscription does, and routes them here.
        serve_grpc("batches")
    case ["stream"]:
        stream()
    case unknown:
        sys.exit(f"Unknown arguments {unknown}")
