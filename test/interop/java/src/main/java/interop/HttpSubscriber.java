package interop;

import io.dapr.Topic;
import io.dapr.client.domain.BulkSubscribeAppResponse;
import io.dapr.client.domain.BulkSubscribeAppResponseEntry;
import io.dapr.client.domain.BulkSubscribeAppResponseStatus;
import io.dapr.client.domain.BulkSubscribeMessage;
import io.dapr.client.domain.CloudEvent;
import io.dapr.springboot.annotations.BulkSubscribe;
import java.util.ArrayList;
import java.util.Map;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Subscribes as a Spring Boot app does. */
@EnableAutoConfiguration
class HttpSubscriber {
  static void serve(Class<?> controller) {
    new SpringApplicationBuilder(HttpSubscriber.class, controller)
        .properties(
            Map.of(
                "server.address",
                Protocol.LOOPBACK,
                "server.port",
                Protocol.appPort(),
                "server.tomcat.basedir",
                "tomcat"))
        .run();
  }

  private static String receive(CloudEvent<Object> event) {
    var data = event.getData() == null ? event.getBinaryData() : event.getData();
    return Protocol.receive(
        event.getId(), event.getPubsubName(), event.getTopic(), event.getDatacontenttype(), data);
  }

  @RestController
  static class Single {
    @Topic(name = Protocol.TOPIC, pubsubName = Protocol.PUBSUB)
    @PostMapping("/orders")
    public Map<String, String> onEvent(@RequestBody CloudEvent<Object> event) {
      return Map.of("status", receive(event));
    }
  }

  @RestController
  static class Bulk {
    @BulkSubscribe(maxAwaitDurationMs = 100)
    @Topic(name = Protocol.TOPIC, pubsubName = Protocol.PUBSUB)
    @PostMapping("/orders")
    public BulkSubscribeAppResponse onEvents(
        @RequestBody BulkSubscribeMessage<CloudEvent<Object>> message) {
      Protocol.reportBatch();
      var statuses = new ArrayList<BulkSubscribeAppResponseEntry>();
      for (var entry : message.getEntries()) {
        var status = BulkSubscribeAppResponseStatus.valueOf(receive(entry.getEvent()));
        statuses.add(new BulkSubscribeAppResponseEntry(entry.getEntryId(), status));
      }
      return new BulkSubscribeAppResponse(statuses);
    }
  }
}
