package mcp_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/mcpcall"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

// specification is the official schema of one protocol version.
type specification struct {
	compiler    *jsonschema.Compiler
	definitions string
}

func (s specification) check(t *testing.T, definition string, document []byte) {
	t.Helper()
	schema, err := s.compiler.Compile(s.definitions + definition)
	if err != nil {
		t.Fatal(err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		t.Errorf("not a valid %s: %v\n%.2000s", definition, err, document)
	}
}

// send writes a request as a client of that version does.
func send(t *testing.T, client mcpcall.Client, version, method string, params mcpcall.Args) mcpcall.Reply {
	t.Helper()
	client.Header = http.Header{}
	if version != "2025-03-26" {
		client.Header.Set("MCP-Protocol-Version", version)
	}
	if version >= mcpcall.Version {
		client.Header.Set("Mcp-Method", method)
		if name, ok := params["name"].(string); ok {
			client.Header.Set("Mcp-Name", name)
		}
		params["_meta"] = mcpcall.Args{
			"io.modelcontextprotocol/protocolVersion":    version,
			"io.modelcontextprotocol/clientCapabilities": mcpcall.Args{},
		}
	}
	return client.Post(t, encode(t, mcpcall.Args{"jsonrpc": "2.0", "id": 0, "method": method, "params": params}))
}

func TestRepliesMatchTheOfficialSchemas(t *testing.T) {
	schemas := testenv.Corpus(t, "mcp-schema")
	g, pages := start(t, gateway.Options{})

	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			spec := specification{jsonschema.NewCompiler(), schemas + "/" + version + ".json#/$defs/"}
			if version < "2025-11-25" {
				spec.definitions = schemas + "/" + version + ".json#/definitions/"
			}
			client := mcpcall.Client{URL: g.URL + "/mcp", Key: limitedKey(t, g)}
			expect := func(result, method string, params mcpcall.Args) {
				t.Helper()
				reply := send(t, client, version, method, params)
				spec.check(t, "JSONRPCMessage", reply.Body)
				if result != "" {
					spec.check(t, result, reply.Result)
				} else if reply.Error == nil {
					t.Errorf("%s %v: want an error, got %s", method, params, reply.Body)
				}
			}

			if version == mcpcall.Version {
				expect("DiscoverResult", "server/discover", mcpcall.Args{})
				spec.check(t, "UnsupportedProtocolVersionError", send(t, client, "2030-01-01", "tools/list", mcpcall.Args{}).Body)
				spec.check(t, "HeaderMismatchError", send(t, client, version, "tools/call", mcpcall.Args{"name": " fetch_page"}).Body)
				spec.check(t, "JSONRPCErrorResponse", client.Post(t, []byte("{")).Body)
			} else {
				expect("InitializeResult", "initialize", mcpcall.Args{"protocolVersion": version})
				expect("EmptyResult", "ping", mcpcall.Args{})
			}
			expect("ListToolsResult", "tools/list", mcpcall.Args{})
			expect("", "prompts/list", mcpcall.Args{})
			for i, c := range script(pages) {
				expect([]string{"CallToolResult", "CallToolResult", "", "", ""}[i], "tools/call", mcpcall.Args{"name": c.Name, "arguments": c.Arguments})
			}
		})
	}
}

// Model APIs refuse a whole tool list for one schema whose root is not a plain object.
func checkToolsArePortable(t *testing.T, client mcpcall.Client) {
	var list struct {
		Tools []struct {
			Name, Title, Description  string
			InputSchema, OutputSchema map[string]any
			Annotations               map[string]json.RawMessage
		}
	}
	recode(t, client.Request(t, "tools/list").Result, &list)
	if len(list.Tools) == 0 {
		t.Fatal("no tools")
	}
	for _, tool := range list.Tools {
		if tool.Title == "" || tool.Description == "" || tool.Annotations["readOnlyHint"] == nil {
			t.Errorf("%s lacks a title, a description or annotations", tool.Name)
		}
		for name, schema := range map[string]map[string]any{"input": tool.InputSchema, "output": tool.OutputSchema} {
			compiler := jsonschema.NewCompiler()
			err := compiler.AddResource(name, schema)
			if err == nil {
				_, err = compiler.Compile(name)
			}
			if err != nil || schema["type"] != "object" {
				t.Errorf("%s: the %s schema is not that of an object: %v", tool.Name, name, err)
			}
		}
		for _, keyword := range []string{"oneOf", "anyOf", "allOf"} {
			if tool.InputSchema[keyword] != nil {
				t.Errorf("%s: %s at the root of the input schema", tool.Name, keyword)
			}
		}
	}
}
