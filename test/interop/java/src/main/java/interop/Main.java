package interop;

/** The Java SDK's side of the protocol that protocol.ts describes. */
public final class Main {
  private Main() {}

  public static void main(String[] args) throws Exception {
    switch (args[0]) {
      case "publish" -> Publisher.run(Publisher::publishEach, args[1], args[2]);
      case "publish-bulk" -> Publisher.run(Publisher::publishBulk, args[1], args[2]);
      case "http" -> HttpSubscriber.serve(HttpSubscriber.Single.class);
      case "http-bulk" -> HttpSubscriber.serve(HttpSubscriber.Bulk.class);
      case "grpc" -> new GrpcSubscriber(false).serve();
      case "grpc-bulk" -> new GrpcSubscriber(true).serve();
      case "stream" -> StreamSubscriber.listen();
      default -> throw new IllegalArgumentException("Unknown mode " + args[0]);
    }
  }
}
