package interop;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.dapr.client.DaprClient;
import io.dapr.client.DaprClientBuilder;
import io.dapr.client.domain.BulkPublishEntry;
import io.dapr.client.domain.BulkPublishRequest;
import io.dapr.client.domain.PublishEventRequest;
import io.dapr.exceptions.DaprErrorDetails.ErrorDetailType;
import io.dapr.exceptions.DaprException;
import io.dapr.utils.TypeRef;
import java.util.Base64;
import java.util.List;
import java.util.Map;

/** Publishes events one by one, or in bulk. */
final class Publisher {
  record Event(String id, String contentType, Object data) {
    Object payload() {
      return contentType.equals("application/octet-stream")
          ? Base64.getDecoder().decode((String) data)
          : data;
    }
  }

  interface Strategy {
    void publish(DaprClient client, String pubsub, List<Event> events);
  }

  private Publisher() {}

  static void run(Strategy strategy, String pubsub, String eventsJson) throws Exception {
    var events = List.of(Protocol.JSON.readValue(eventsJson, Event[].class));
    try (var client = new DaprClientBuilder().build()) {
      client.waitForSidecar(30_000).block();
      strategy.publish(client, pubsub, events);
      Protocol.report(Map.of("type", "published"));
    } catch (DaprException e) {
      var reason = e.getErrorDetails().get(ErrorDetailType.ERROR_INFO, "reason", TypeRef.STRING);
      Protocol.report(Map.of("type", "refused", "error", e.getMessage() + " " + reason));
    }
  }

  static void publishEach(DaprClient client, String pubsub, List<Event> events) {
    for (var event : events) {
      // Given a String, the SDK would send it in JSON's quotes.
      var payload = event.payload() instanceof String text ? text.getBytes(UTF_8) : event.payload();
      var request =
          new PublishEventRequest(pubsub, Protocol.TOPIC, payload)
              .setContentType(event.contentType())
              .setMetadata(Map.of("cloudevent.id", event.id()));
      client.publishEvent(request).block();
    }
  }

  static void publishBulk(DaprClient client, String pubsub, List<Event> events) {
    var entries =
        events.stream()
            .map(event -> new BulkPublishEntry<>(event.id(), event.payload(), event.contentType()))
            .toList();
    var response =
        client.publishEvents(new BulkPublishRequest<>(pubsub, Protocol.TOPIC, entries)).block();
    if (!response.getFailedEntries().isEmpty()) {
      throw new IllegalStateException(response.getFailedEntries().get(0).getErrorMessage());
    }
  }
}
