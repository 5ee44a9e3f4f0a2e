package interop;

import io.dapr.client.DaprClientBuilder;
import io.dapr.client.SubscriptionListener;
import io.dapr.client.domain.CloudEvent;
import io.dapr.utils.TypeRef;
import reactor.core.publisher.Mono;

/** Subscribes by a stream. */
final class StreamSubscriber implements SubscriptionListener<byte[]> {
  // The Flux that replaces the listener cannot answer RETRY or DROP for an event of its choice.
  @SuppressWarnings("deprecation")
  static void listen() throws Exception {
    try (var client = new DaprClientBuilder().buildPreviewClient()) {
      client
          .subscribeToEvents(
              Protocol.PUBSUB, Protocol.TOPIC, new StreamSubscriber(), TypeRef.BYTE_ARRAY)
          .awaitTermination();
    }
  }

  @Override
  public Mono<Status> onEvent(CloudEvent<byte[]> event) {
    var contentType = event.getDatacontenttype();
    var data = Protocol.decode(contentType, event.getData());
    return Mono.just(
        Status.valueOf(
            Protocol.receive(
                event.getId(), event.getPubsubName(), event.getTopic(), contentType, data)));
  }

  @Override
  public void onError(RuntimeException exception) {
    exception.printStackTrace();
    System.exit(1);
  }
}
