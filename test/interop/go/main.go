// The Go SDK's side of the protocol that ../protocol.ts describes.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
)

const (
	pubsubName = "pubsub"
	topic      = "orders"
)

type fields map[string]any

func report(line fields) {
	text, err := json.Marshal(line)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("report: %s\n", text)
}

func run(mode string, args []string) error {
	switch mode {
	case "publish":
		return publishWith(publishEach, args[0], args[1])
	case "publish-bulk":
		return publishWith(publishBulk, args[0], args[1])
	case "http":
		return serveHTTP()
	case "grpc":
		return serveGRPC()
	case "stream":
		return stream()
	}
	return fmt.Errorf("unknown mode %q", mode)
}

func main() {
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}
