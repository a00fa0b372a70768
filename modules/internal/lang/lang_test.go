package lang

import "testing"

func TestNegotiate(t *testing.T) {
	for header, want := range map[string]Locale{
		"": EN, "zh-CN,zh;q=0.9,en;q=0.8": ZH, "zh-TW": ZH, "en-US,zh;q=0.5": EN, "fr,zh;q=0.7,en;q=0.2": ZH, "en;q=0.1,zh": ZH, "de": EN, ";;": EN,
	} {
		if got := Negotiate(header); got != want {
			t.Errorf("Negotiate(%q) = %s, want %s", header, got, want)
		}
	}
}

func TestParse(t *testing.T) {
	for tag, want := range map[string]bool{"zh": true, "zh_CN": true, "ZH-Hans": true, "fr": false, "": false} {
		if locale, ok := Parse(tag); ok != want || ok && locale != ZH {
			t.Errorf("Parse(%q) = %s, %v", tag, locale, ok)
		}
	}
}

func TestFormatTranslatesItsArguments(t *testing.T) {
	got := Text{EN: "%s: %d", ZH: "%s：%d"}.Format(Text{EN: "pages", ZH: "页数"}, 3)
	if want := (Text{EN: "pages: 3", ZH: "页数：3"}); got != want {
		t.Errorf("got %v", got)
	}
}
