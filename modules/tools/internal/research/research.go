// Package research holds what the tools that ask public services have in common:
// how they cache, fail and read their settings.
package research

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scirouter/scirouter/modules/internal/cache"
	"github.com/scirouter/scirouter/modules/internal/source"
	"github.com/scirouter/scirouter/modules/tools"
)

// AbsenceTTL is the longest that "no such record" is kept: records appear.
const AbsenceTTL = 5 * time.Minute

// Annotations are those of every research tool.
var Annotations = tools.Annotations{ReadOnly: true, Idempotent: true, OpenWorld: true}

// Answer is a result before it is encoded.
type Answer struct {
	Text, Summary string
	// Fields encodes as the result's JSON object, but for its last member, "cached".
	Fields     any
	References []tools.Reference
	// TTL, if set, shortens how long the answer is kept.
	TTL time.Duration
}

// Cache keeps one tool's answers, ready to send.
type Cache struct {
	entries *cache.Cache
	prefix  string
	ttl     time.Duration
}

// NewCache returns a tool's cache. Entries outlive a reload, so settings must
// name all that shapes an answer.
func NewCache(env *tools.Env, ttl time.Duration, settings ...any) *Cache {
	return &Cache{entries: env.Builtin.Cache, prefix: fmt.Sprintln(env.Name, ttl, settings), ttl: ttl}
}

// outcome is an answer in both its forms, or a refusal.
type outcome struct {
	fresh, cached *tools.Result
	refusal       error
}

// Result returns the answer kept under key, or runs load once for all who ask
// meanwhile. Throttling and failures are never kept.
func (c *Cache) Result(ctx context.Context, locale tools.Locale, key string, load func(context.Context) (Answer, error)) (*tools.Result, error) {
	o, cached, err := cache.Do(ctx, c.entries, c.prefix+string(locale)+key, func(ctx context.Context) (entry cache.Entry[outcome], _ error) {
		answer, err := load(ctx)
		if source.OutcomeOf(err) == source.Absent {
			return cache.Entry[outcome]{Value: outcome{refusal: Failure(err)}, Bytes: 512, TTL: min(c.ttl, AbsenceTTL)}, nil
		}
		if err != nil {
			return entry, err
		}
		fields, err := json.Marshal(answer.Fields)
		if err != nil {
			return entry, err
		}
		result := func(cached bool) *tools.Result {
			structured := fmt.Appendf(nil, `%s,"cached":%t}`, fields[:len(fields)-1], cached)
			return &tools.Result{Text: answer.Text, Structured: json.RawMessage(structured), Summary: answer.Summary, References: answer.References}
		}
		entry = cache.Entry[outcome]{Value: outcome{fresh: result(false), cached: result(true)}, Bytes: int64(len(answer.Text) + 3*len(fields)), TTL: c.ttl}
		if answer.TTL > 0 {
			entry.TTL = min(entry.TTL, answer.TTL)
		}
		return entry, nil
	})
	switch {
	case err != nil:
		return nil, Failure(err)
	case cached:
		return o.cached, o.refusal
	}
	return o.fresh, o.refusal
}

// Failure turns a source's error into a tool's. Other errors stay as they are.
func Failure(err error) error {
	if refusal, ok := errors.AsType[*source.Refusal](err); ok {
		return &tools.Failure{Cause: refusal.Cause, Detail: refusal.Detail}
	}
	if e, ok := errors.AsType[*source.Error](err); ok {
		return &tools.Failure{Cause: e.Message()}
	}
	return err
}

// Off is the failure of a call that needs a source that the operator turned off.
func Off(profile source.Profile) error {
	return &tools.Failure{Cause: tools.Text{EN: "%s is turned off on this gateway", ZH: "本网关没有开 %s"}.Format(profile.Title)}
}

// Join puts messages into one line.
func Join(messages []tools.Text) tools.Text {
	var en, zh []string
	for _, m := range messages {
		en, zh = append(en, m.EN), append(zh, m.In("zh"))
	}
	return tools.Text{EN: strings.Join(en, "; "), ZH: strings.Join(zh, "；")}
}

// Now returns the time for a fetchedAt field.
func Now() string { return time.Now().UTC().Format(time.RFC3339) }

// Lines builds a result's text in one language.
type Lines struct {
	Locale tools.Locale
	lines  []string
}

// Add adds a line that reads the same in both languages.
func (l *Lines) Add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

// Say adds a line from an English and a Chinese format.
func (l *Lines) Say(en, zh string, args ...any) {
	l.lines = append(l.lines, tools.Text{EN: en, ZH: zh}.Format(args...).In(l.Locale))
}

// Detail adds an indented line under a list's entry, of those parts that are not empty.
func (l *Lines) Detail(parts ...string) {
	if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) > 0 {
		l.lines = append(l.lines, "   "+strings.Join(parts, " · "))
	}
}

func (l *Lines) String() string { return strings.Join(l.lines, "\n") }

// Labelled returns the value behind its label, or nothing for a zero value.
func Labelled[V comparable](label string, value V) string {
	if value == *new(V) {
		return ""
	}
	return fmt.Sprintf("%s%v", label, value)
}

// RetractionMark returns what stands before the title of a retracted paper.
func RetractionMark(retracted bool, locale tools.Locale) string {
	if !retracted {
		return ""
	}
	return tools.Text{EN: "[RETRACTED] ", ZH: "【已撤稿】"}.In(locale)
}
