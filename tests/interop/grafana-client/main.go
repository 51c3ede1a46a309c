// Calls a querier service through the client that Grafana's Pyroscope data source uses.
//
//	program URL proto|json < calls
//
// Each call is {"method": ..., "request": ...}. Each line printed is the reply, or {"error": CODE}.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"reflect"

	"connectrpc.com/connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/querier/v1/querierv1connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

type call struct {
	Method  string
	Request json.RawMessage
}

func perform(client querierv1connect.QuerierServiceClient, next call) (string, error) {
	method := reflect.ValueOf(client).MethodByName(next.Method)
	request := reflect.New(method.Type().In(1).Elem())
	message := request.Elem().FieldByName("Msg")
	message.Set(reflect.New(message.Type().Elem()))
	if err := protojson.Unmarshal(next.Request, message.Interface().(proto.Message)); err != nil {
		return "", err
	}
	results := method.Call([]reflect.Value{reflect.ValueOf(context.Background()), request})
	if failure, failed := results[1].Interface().(error); failed {
		return fmt.Sprintf(`{"error": %q}`, connect.CodeOf(failure)), nil
	}
	reply, err := protojson.Marshal(results[0].Elem().FieldByName("Msg").Interface().(proto.Message))
	return string(reply), err
}

func main() {
	var options []connect.ClientOption
	if os.Args[2] == "json" {
		options = append(options, connect.WithProtoJSON(), connect.WithSendGzip())
	}
	client := querierv1connect.NewQuerierServiceClient(&http.Client{Transport: &http.Transport{}}, os.Args[1], options...)
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var next call
		if err := input.Decode(&next); err != nil {
			log.Fatal(err)
		}
		reply, err := perform(client, next)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(reply)
	}
}
