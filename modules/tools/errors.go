package tools

import (
	"errors"
	"fmt"
	"time"
)

// Failure means that the tool ran and did not succeed: a site is down, a record
// does not exist. The agent gets it as a result marked as an error.
type Failure struct {
	// Cause is a fixed sentence. It also goes into the call log.
	Cause Text
	// Detail, if any, follows it for the agent alone, and may repeat arguments.
	Detail Text
}

func (f *Failure) Error() string { return f.Cause.EN }

// Message is the whole text for the agent.
func (f *Failure) Message(locale Locale) string {
	if f.Detail == (Text{}) {
		return f.Cause.In(locale)
	}
	return Text{EN: "%s (%s)", ZH: "%s（%s）"}.Format(f.Cause, f.Detail).In(locale)
}

// ArgumentError means that an argument has the wrong shape or is out of range.
type ArgumentError struct {
	Field string
	// Problem completes a sentence about the field: "is required", "必须是整数".
	Problem Text
}

func (e *ArgumentError) Error() string { return e.Message("en") }

// Message names the field and its problem.
func (e *ArgumentError) Message(locale Locale) string {
	return Text{EN: "Invalid arguments: %s %s", ZH: "参数有误：%s %s"}.Format(e.Field, e.Problem).In(locale)
}

// RateLimitError means that the caller is over a limit, and the call did not run.
type RateLimitError struct {
	RetryAfter time.Duration
}

func (e *RateLimitError) Error() string {
	return fmt.Sprintf("rate limit reached; retry in %s", e.RetryAfter.Round(time.Millisecond))
}

// Message says that the call did not run, and what to do.
func (e *RateLimitError) Message(locale Locale) string {
	return Text{
		EN: "Too many calls, so this one did not run: try again later, or another way",
		ZH: "调用太频繁，这次没有执行：稍后再试或换个办法",
	}.In(locale)
}

var (
	// ErrNeedsKey asks a caller with no key to sign in.
	ErrNeedsKey = errors.New("the tool needs a key")
	// ErrTier is the refusal of a key whose team does not allow the tool.
	ErrTier = &Failure{Cause: Text{EN: "Team policy does not allow online retrieval", ZH: "团队策略不允许联网检索"}}
)
