package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

func showToolCall(ctx context.Context, g *gateway, article string) error {
	fmt.Print("\n1. An agent reads a page over MCP\n\n")
	body, err := g.post(ctx, "/mcp",
		fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"fetch_page","arguments":{"url":%q}}}`, article))
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	reply, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	if gjson.GetBytes(reply, "result.isError").Type != gjson.False {
		return fmt.Errorf("the call failed: %s", reply)
	}
	for line := range strings.Lines(gjson.GetBytes(reply, "result.content.0.text").Str) {
		fmt.Println(" ", strings.TrimRight(line, "\n"))
	}
	return nil
}

func showLoop(ctx context.Context, g *gateway) error {
	fmt.Print("\n2. A model is given the tools, and the gateway runs the loop\n\n")
	body, err := g.post(ctx, "/v1/chat/completions", fmt.Sprintf(`{"model":"scripted","stream":true,"messages":[{"role":"user","content":%q}],`+
		`"tools":[{"type":"mcp","server_label":"scirouter","require_approval":"never"}]}`, question))
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()

	lines, margin := bufio.NewScanner(body), "\n  "
	for lines.Scan() {
		data, isEvent := strings.CutPrefix(lines.Text(), "data: ")
		chunk := gjson.Parse(data)
		tool, totals := chunk.Get("scirouter.tool"), chunk.Get("scirouter")
		switch {
		case !isEvent:
		case data == "[DONE]":
			return nil
		case chunk.Get("error").Exists():
			return fmt.Errorf("the loop failed: %s", data)
		case tool.Get("status").Str != "":
			fmt.Printf("  [round %s] %s %s in %s ms: %s\n", tool.Get("round"), tool.Get("name"), tool.Get("status"), tool.Get("ms"), tool.Get("summary"))
		case totals.Get("tool_rounds").Exists():
			fmt.Printf("\n\n  %s model calls, %s tool calls\n", totals.Get("tool_rounds"), totals.Get("tool_calls.#"))
		case chunk.Get("choices.0.delta.content").Str != "":
			fmt.Print(margin, chunk.Get("choices.0.delta.content").Str)
			margin = ""
		}
	}
	return errors.Join(errors.New("the stream ended early"), lines.Err())
}
