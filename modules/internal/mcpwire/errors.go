package mcpwire

import (
	"net/http"
	"strings"
	"time"

	"github.com/scirouter/scirouter/modules/internal/lang"
	"github.com/scirouter/scirouter/modules/internal/limit"
)

// The JSON-RPC error codes that the server sends.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeRateLimited        = -32000
	CodeHeaderMismatch     = -32020
	CodeUnsupportedVersion = -32022
)

// Error is a JSON-RPC error and the HTTP status that carries it. The status
// is 200 wherever the protocol allows: clients read no code from other ones.
type Error struct {
	Status  int
	Code    int
	Message lang.Text
	data    any
}

type retryData struct {
	RetryAfterSeconds int `json:"retryAfterSeconds"`
}

type versionData struct {
	Supported []string `json:"supported"`
	Requested string   `json:"requested"`
}

// Refused is a request turned away for how it was sent, whatever it asks.
func Refused(status int, message lang.Text) *Error {
	return &Error{Status: status, Code: CodeInvalidRequest, Message: message}
}

// InvalidParams is a request for a known method that cannot be run as it stands.
func InvalidParams(message lang.Text) *Error {
	return &Error{Status: http.StatusOK, Code: CodeInvalidParams, Message: message}
}

// UnknownTool is a call of a tool that is not among those offered.
func UnknownTool(name string, offered []string) *Error {
	return InvalidParams(lang.Text{
		EN: "Unknown tool %q. This endpoint has: %s.",
		ZH: "没有这个工具：%q。这里有：%s。",
	}.Format(clip(name), strings.Join(offered, ", ")))
}

// Internal is a fault of the server. Its cause belongs in the log.
func Internal() *Error {
	return &Error{Status: http.StatusOK, Code: CodeInternal, Message: lang.Text{
		EN: "Internal error. Try again later.",
		ZH: "内部错误，请稍后再试。",
	}}
}

// RateLimited is a call to repeat after the wait. The message states the
// wait too, because few clients show a model the data.
func RateLimited(wait time.Duration) *Error {
	seconds := limit.Seconds(wait)
	return &Error{Status: http.StatusOK, Code: CodeRateLimited, data: retryData{seconds}, Message: lang.Text{
		EN: "Too many tool calls. Try again in %d s.",
		ZH: "调用太频繁，请 %d 秒后再试。",
	}.Format(seconds)}
}

func invalidRequest(en, zh string) *Error {
	return Refused(http.StatusBadRequest, lang.Text{EN: en, ZH: zh})
}

func methodNotFound(req *Request) *Error {
	status := http.StatusOK
	if req.Modern {
		status = http.StatusNotFound
	}
	return &Error{Status: status, Code: CodeMethodNotFound, Message: lang.Text{
		EN: "Method %q is not supported. This server offers tools only.",
		ZH: "不支持方法 %q。本服务只提供 tools。",
	}.Format(clip(req.Method))}
}

func headerMismatch(header, member string) *Error {
	return &Error{Status: http.StatusBadRequest, Code: CodeHeaderMismatch, Message: lang.Text{
		EN: "The %s header must be sent once and equal %s in the body.",
		ZH: "请求头 %s 必须出现一次，且与正文里的 %s 一致。",
	}.Format(header, member)}
}

func missingMeta(key string) *Error {
	return &Error{Status: http.StatusBadRequest, Code: CodeInvalidParams, Message: lang.Text{
		EN: "params._meta needs a valid %q.",
		ZH: "params._meta 里缺少有效的 %q。",
	}.Format(key)}
}

func unsupportedVersion(requested string) *Error {
	requested = clip(requested)
	return &Error{Status: http.StatusBadRequest, Code: CodeUnsupportedVersion, data: versionData{Versions, requested}, Message: lang.Text{
		EN: "Protocol version %q is not supported. Use one of: %s.",
		ZH: "不支持协议版本 %q。可用的版本：%s。",
	}.Format(requested, strings.Join(Versions, ", "))}
}

// clip keeps an error short when it repeats what the caller sent.
func clip(s string) string {
	const most = 128
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "…"
}
