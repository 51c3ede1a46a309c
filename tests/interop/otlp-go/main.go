// Encodes one profile with OpenTelemetry's own pdata, and posts it to the address given as the otlphttp exporter does:
// gzipped, in protobuf or JSON. Usage: program URL SERVICE protobuf|json
package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"log"
	"net/http"
	"os"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
)

const (
	second = 1_000_000_000
	start  = 1_700_000_000 * second
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func build(service string) pprofile.Profiles {
	all := pprofile.NewProfiles()
	dictionary := all.Dictionary()
	text := func(word string) int32 { return must(pprofile.SetString(dictionary.StringTable(), word)) }
	text("")
	dictionary.MappingTable().AppendEmpty()
	dictionary.LocationTable().AppendEmpty()
	dictionary.FunctionTable().AppendEmpty()
	dictionary.LinkTable().AppendEmpty()
	dictionary.AttributeTable().AppendEmpty()
	dictionary.StackTable().AppendEmpty()

	for index, name := range []string{"main", "encodeOrders", "idle"} {
		dictionary.FunctionTable().AppendEmpty().SetNameStrindex(text(name))
		dictionary.LocationTable().AppendEmpty().Lines().AppendEmpty().SetFunctionIndex(int32(index + 1))
	}
	dictionary.StackTable().AppendEmpty().LocationIndices().Append(2, 1)
	dictionary.StackTable().AppendEmpty().LocationIndices().Append(3, 1)
	link := dictionary.LinkTable().AppendEmpty()
	link.SetTraceID(pcommon.TraceID{0: 0xab, 15: 0x01})
	link.SetSpanID(pcommon.SpanID{0: 0xcd, 7: 0x02})
	thread := dictionary.AttributeTable().AppendEmpty()
	thread.SetKeyStrindex(text("thread.name"))
	thread.Value().SetStr("worker")

	resource := all.ResourceProfiles().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", service)
	resource.Resource().Attributes().PutStr("cloud.region", "north")
	profile := resource.ScopeProfiles().AppendEmpty().Profiles().AppendEmpty()
	profile.SetTime(start)
	profile.SetDurationNano(10 * second)
	profile.SampleType().SetTypeStrindex(text("samples"))
	profile.SampleType().SetUnitStrindex(text("count"))
	profile.PeriodType().SetTypeStrindex(text("cpu"))
	profile.PeriodType().SetUnitStrindex(text("nanoseconds"))
	profile.SetPeriod(second / 100)

	hot := profile.Samples().AppendEmpty()
	hot.SetStackIndex(1)
	hot.SetLinkIndex(1)
	hot.AttributeIndices().Append(1)
	hot.TimestampsUnixNano().Append(start+second, start+2*second, start+3*second)
	cold := profile.Samples().AppendEmpty()
	cold.SetStackIndex(2)
	cold.Values().Append(2)
	return all
}

func main() {
	// These write the bytes of an export request, without the gRPC packages that pprofileotlp brings.
	var encoder pprofile.Marshaler = &pprofile.ProtoMarshaler{}
	contentType, success := "application/x-protobuf", ""
	if os.Args[3] == "json" {
		encoder, contentType, success = &pprofile.JSONMarshaler{}, "application/json", "{}"
	}

	var body bytes.Buffer
	compressor := gzip.NewWriter(&body)
	must(compressor.Write(must(encoder.MarshalProfiles(build(os.Args[2])))))
	must(0, compressor.Close())
	post := must(http.NewRequest(http.MethodPost, os.Args[1]+"/v1development/profiles", &body))
	post.Header.Set("Content-Type", contentType)
	post.Header.Set("Content-Encoding", "gzip")
	reply := must(http.DefaultClient.Do(post))
	answer := string(bytes.TrimSpace(must(io.ReadAll(reply.Body))))
	if reply.StatusCode != http.StatusOK || reply.Header.Get("Content-Type") != contentType || answer != success {
		log.Fatalf("%s, %s: %q", reply.Status, reply.Header.Get("Content-Type"), answer)
	}
}
