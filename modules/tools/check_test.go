package tools

import (
	"errors"
	"strings"
	"testing"
)

var sample = Spec{Params: []Param{
	{Name: "query", Type: String, Required: true, MaxLength: 3, Description: Text{EN: "Words", ZH: "词"}},
	{Name: "kind", Type: String, Enum: []string{"web", "news"}},
	{Name: "yearFrom", Type: Integer, Min: new(1.0), Max: new(3000.0)},
	{Name: "cid", Type: String, AcceptNumber: true},
	{Name: "full", Type: Boolean, Default: false},
}}

func TestCheck(t *testing.T) {
	for args, want := range map[string]string{
		`{"query":" 溶菌酶 "}`:                                                 `{"query":"溶菌酶","full":false}`,
		`{"query":"a","kind":"","yearFrom":null,"cid":" ","other":1}`:       `{"query":"a","full":false}`,
		`{"full":true,"cid":2519,"yearFrom":2e3,"kind":"NEWS","query":"a"}`: `{"query":"a","kind":"news","yearFrom":2000,"cid":"2519","full":true}`,
	} {
		if got, err := sample.Check([]byte(args)); string(got) != want {
			t.Errorf("%s: got %s, %v", args, got, err)
		}
	}
	for args, want := range map[string]string{
		``: "query is required", `{"query":"  "}`: "query is required", `[]`: "arguments cannot be read",
		`{"query":"a","query":"b"}`:       "given twice",
		`{"query":"四个汉字"}`:                "query must have at most 3 characters",
		`{"query":5}`:                     "query must be a string",
		`{"query":"a","kind":"images"}`:   "kind must be one of: web, news",
		`{"query":"a","yearFrom":1.5}`:    "yearFrom must be an integer",
		`{"query":"a","yearFrom":"2020"}`: "yearFrom must be an integer",
		`{"query":"a","yearFrom":3001}`:   "yearFrom must be at most 3000",
		`{"query":"a","year_from":2020}`:  "year_from is not an argument; write yearFrom",
		`{"query":"a","full":1}`:          "full must be true or false",
	} {
		_, err := sample.Check([]byte(args))
		if _, ok := errors.AsType[*ArgumentError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestOpenParamsPassUnchanged(t *testing.T) {
	const args = `{"id":9007199254740993,"nested":{"a":[null]}}`
	if got, err := (&Spec{OpenParams: true}).Check([]byte(args)); string(got) != args {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestInputSchema(t *testing.T) {
	const want = `{"type":"object","properties":{"query":{"type":"string","description":"词","minLength":1,"maxLength":3},` +
		`"kind":{"type":"string","enum":["web","news"]},"yearFrom":{"type":"integer","minimum":1,"maximum":3000},` +
		`"cid":{"type":"string"},"full":{"type":"boolean","default":false}},"required":["query"]}`
	if got := sample.InputSchema("zh"); string(got) != want {
		t.Errorf("got %s", got)
	}
}
