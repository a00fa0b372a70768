// Package lang holds messages in English and Chinese.
package lang

import (
	"fmt"

	"golang.org/x/text/language"
)

// Locale is a language that messages exist in.
type Locale string

// The supported locales.
const (
	EN Locale = "en"
	ZH Locale = "zh"
)

// Text is one message in both languages.
type Text struct{ EN, ZH string }

// In returns the message in the locale, or in English where it has no translation.
func (t Text) In(locale Locale) string {
	if locale == ZH && t.ZH != "" {
		return t.ZH
	}
	return t.EN
}

// Format fills in both languages as fmt.Sprintf does. An argument that is a
// Text goes in in the matching language.
func (t Text) Format(args ...any) Text {
	return Text{EN: t.format(EN, args), ZH: t.format(ZH, args)}
}

func (t Text) format(locale Locale, args []any) string {
	translated := make([]any, len(args))
	for i, arg := range args {
		if text, ok := arg.(Text); ok {
			arg = text.In(locale)
		}
		translated[i] = arg
	}
	return fmt.Sprintf(t.In(locale), translated...)
}

// Error is a mistake in someone's input, with a message that is safe to show them.
type Error struct{ Text }

func (e *Error) Error() string { return e.EN }

// Errorf returns an *Error made from two format strings.
func Errorf(en, zh string, args ...any) error {
	return &Error{Text{EN: en, ZH: zh}.Format(args...)}
}

// Parse reads a language tag as people write it: zh, zh-CN, zh_TW, EN.
func Parse(tag string) (Locale, bool) {
	parsed, err := language.Parse(tag)
	if err != nil {
		return EN, false
	}
	return supported(parsed)
}

// Negotiate picks the locale that an Accept-Language header prefers.
func Negotiate(acceptLanguage string) Locale {
	const maxHeader = 512
	tags, _, _ := language.ParseAcceptLanguage(acceptLanguage[:min(len(acceptLanguage), maxHeader)])
	for _, tag := range tags {
		if locale, ok := supported(tag); ok {
			return locale
		}
	}
	return EN
}

func supported(tag language.Tag) (Locale, bool) {
	base, _, _ := tag.Raw()
	if locale := Locale(base.String()); locale == EN || locale == ZH {
		return locale, true
	}
	return EN, false
}
