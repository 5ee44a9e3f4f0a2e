package interop;

import com.google.protobuf.ByteString;
import com.google.protobuf.Empty;
import io.dapr.v1.AppCallbackGrpc;
import io.dapr.v1.DaprAppCallbackProtos.BulkSubscribeConfig;
import io.dapr.v1.DaprAppCallbackProtos.ListTopicSubscriptionsResponse;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventBulkRequest;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventBulkResponse;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventRequest;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventResponse;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventResponse.TopicEventResponseStatus;
import io.dapr.v1.DaprAppCallbackProtos.TopicSubscription;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.net.InetSocketAddress;

/** Subscribes by the callback service that the SDK ships. */
final class GrpcSubscriber extends AppCallbackGrpc.AppCallbackImplBase {
  private final boolean bulk;

  GrpcSubscriber(boolean bulk) {
    this.bulk = bulk;
  }

  void serve() throws IOException, InterruptedException {
    var address = new InetSocketAddress(Protocol.LOOPBACK, Protocol.appPort());
    NettyServerBuilder.forAddress(address).addService(this).build().start().awaitTermination();
  }

  @Override
  public void listTopicSubscriptions(
      Empty request, StreamObserver<ListTopicSubscriptionsResponse> observer) {
    var subscription =
        TopicSubscription.newBuilder()
            .setPubsubName(Protocol.PUBSUB)
            .setTopic(Protocol.TOPIC)
            .setBulkSubscribe(
                BulkSubscribeConfig.newBuilder().setEnabled(bulk).setMaxAwaitDurationMs(100));
    reply(
        observer,
        ListTopicSubscriptionsResponse.newBuilder().addSubscriptions(subscription).build());
  }

  @Override
  public void onTopicEvent(TopicEventRequest event, StreamObserver<TopicEventResponse> observer) {
    var status =
        receive(
            event.getId(),
            event.getPubsubName(),
            event.getTopic(),
            event.getDataContentType(),
            event.getData());
    reply(observer, TopicEventResponse.newBuilder().setStatus(status).build());
  }

  @Override
  public void onBulkTopicEvent(
      TopicEventBulkRequest request, StreamObserver<TopicEventBulkResponse> observer) {
    Protocol.reportBatch();
    var response = TopicEventBulkResponse.newBuilder();
    for (var entry : request.getEntriesList()) {
      var event = entry.getCloudEvent();
      var status =
          receive(
              event.getId(),
              request.getPubsubName(),
              request.getTopic(),
              event.getDataContentType(),
              event.getData());
      response.addStatusesBuilder().setEntryId(entry.getEntryId()).setStatus(status);
    }
    reply(observer, response.build());
  }

  private static TopicEventResponseStatus receive(
      String id, String pubsub, String topic, String contentType, ByteString data) {
    var decoded = Protocol.decode(contentType, data.toByteArray());
    return TopicEventResponseStatus.valueOf(
        Protocol.receive(id, pubsub, topic, contentType, decoded));
  }

  private static <T> void reply(StreamObserver<T> observer, T response) {
    observer.onNext(response);
    observer.onCompleted();
  }
}
