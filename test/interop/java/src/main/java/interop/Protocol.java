package interop;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;

/** What every mode shares: the names, the reports and the answer to an event. */
final class Protocol {
  static final String PUBSUB = "pubsub";
  static final String TOPIC = "orders";
  static final String LOOPBACK = "127.0.0.1";
  static final ObjectMapper JSON = new ObjectMapper();

  private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);
  private static final AtomicInteger RETRIES = new AtomicInteger();

  private Protocol() {}

  static int appPort() {
    return Integer.parseInt(System.getenv("APP_PORT"));
  }

  static void report(Map<String, Object> line) {
    OUT.print("report: " + JSON.valueToTree(line) + "\n");
  }

  static void reportBatch() {
    report(Map.of("type", "batch"));
  }

  /** Reports an event, and gives the name of the status to answer with. */
  static String receive(String id, String pubsub, String topic, String contentType, Object data) {
    report(
        Map.of(
            "type",
            "event",
            "id",
            id,
            "pubsub",
            pubsub,
            "topic",
            topic,
            "contentType",
            contentType,
            "data",
            data));
    if (data.equals("drop")) {
      return "DROP";
    }
    return data.equals("retry") && RETRIES.incrementAndGet() <= 2 ? "RETRY" : "SUCCESS";
  }

  static Object decode(String contentType, byte[] data) {
    try {
      return switch (contentType) {
        case "application/json" -> JSON.readTree(data);
        case "text/plain" -> new String(data, UTF_8);
        default -> data;
      };
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
