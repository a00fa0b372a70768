package extract

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-shiori/dom"
	"golang.org/x/net/html"

	"github.com/scirouter/scirouter/modules/internal/markdown"
)

// formattingTags are those that the parser opens again in each later block
// until they are closed, so that a small page can make a huge tree.
var formattingTags = setOf("a b big code em font i nobr s small strike strong tt u")

// countNodes estimates from above the size of the tree that page would make,
// with four attributes counted as a node. It stops once past maxTreeNodes.
func countNodes(page []byte) int {
	if bytes.IndexByte(page, 0) >= 0 { // UTF-16
		page = bytes.ReplaceAll(page, []byte{0}, nil)
	}
	var open openFormatting
	var nodes int
	var foreign bool
	tokens := html.NewTokenizer(bytes.NewReader(page))
	for nodes <= maxTreeNodes {
		switch tokens.Next() {
		case html.ErrorToken:
			return nodes
		case html.StartTagToken, html.SelfClosingTagToken:
			source := string(tokens.Raw())
			name, more := tokens.TagName()
			tag, attributes := string(name), 0
			for ; more; attributes++ {
				_, _, more = tokens.TagAttr()
			}
			size := 1 + attributes/4
			nodes += size
			if foreign = foreign || tag == "svg" || tag == "math"; foreign || tag == "noscript" {
				tokens.NextIsNotRawText()
			}
			if formattingTags[tag] {
				open.add(formatting{tag: tag, source: source, size: size})
			} else if !isPhrasing[tag] {
				nodes += open.crossBlock()
				open.shield(tag)
			}
		case html.EndTagToken:
			name, _ := tokens.TagName()
			tag := string(name)
			foreign = foreign && tag != "svg" && tag != "math"
			if formattingTags[tag] {
				open.close(tag)
			} else {
				nodes += open.crossBlock()
			}
			if tag == "p" || tag == "br" { // these make an element even without a start tag
				nodes++
			}
		default:
			nodes++
		}
	}
	return nodes
}

var isPhrasing = setOf("br img wbr")

type formatting struct {
	tag, source string
	size        int
	shielded    bool // the parser may ignore its end tag
}

// openFormatting models the parser's list of active formatting elements.
type openFormatting []formatting

func (o *openFormatting) add(f formatting) {
	// The parser keeps one link, and three copies of anything else.
	if f.tag == "a" {
		*o = slices.DeleteFunc(*o, func(other formatting) bool { return other.tag == "a" })
	}
	copies := 0
	for _, other := range *o {
		if other.source == f.source {
			copies++
		}
	}
	const parserDepth = 512
	if copies < 3 && len(*o) < parserDepth {
		*o = append(*o, f)
	}
}

func (o *openFormatting) close(tag string) {
	for i := len(*o) - 1; i >= 0; i-- {
		if f := (*o)[i]; f.tag == tag && !f.shielded {
			*o = slices.Delete(*o, i, i+1)
			return
		}
	}
}

var scopeTags = setOf("applet marquee object select table template foreignobject")

// shield notes a start tag from inside which earlier elements cannot be closed.
func (o *openFormatting) shield(tag string) {
	for i := 0; scopeTags[tag] && i < len(*o); i++ {
		(*o)[i].shielded = true
	}
}

// crossBlock gives the nodes that opening them all again would add.
func (o *openFormatting) crossBlock() (nodes int) {
	for _, f := range *o {
		nodes += f.size
	}
	return nodes
}

// withoutStructure gives a page's text line by line, without building its tree.
func withoutStructure(page []byte) (Document, error) {
	root, err := dom.Parse(bytes.NewReader(stripTags(page)))
	if err != nil {
		return Document{}, err
	}
	var text strings.Builder
	for line := range strings.Lines(dom.TextContent(first(root, "body"))) {
		if line = oneLine(line); line != "" {
			text.WriteString(line)
			text.WriteByte('\n')
		}
	}
	doc := Document{Title: oneLine(dom.TextContent(first(root, "title"))), Text: strings.TrimSpace(text.String())}
	return doc, checkText(doc.Text, false)
}

var flatMarks = map[string][2]string{"sup": {"^{", "}"}, "sub": {"_{", "}"}, "td": {"", " | "}, "th": {"", " | "}}

// stripTags rewrites a page, still in its own encoding, as a title and one text.
func stripTags(page []byte) []byte {
	var title []byte
	body := make([]byte, 0, len(page))
	var inside string
	lineEnd := byte(' ') // what a line break of the source becomes
	tokens := html.NewTokenizer(bytes.NewReader(bytes.ReplaceAll(page, []byte{0}, nil)))
	for {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			return bytes.Join([][]byte{[]byte("<title>"), title, []byte("</title><body>"), body}, nil)
		case html.TextToken:
			if inside == "title" && title == nil {
				title = appendFlat(nil, tokens.Raw(), ' ')
			} else if !unreadTags[inside] {
				body = appendFlat(body, tokens.Raw(), lineEnd)
			}
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			tag, side := string(name), 1
			if inside = ""; kind == html.StartTagToken {
				side = 0
				if rawTextTags[tag] {
					inside = tag
				}
			}
			if tag == "pre" {
				lineEnd = "\n "[side]
			}
			if marks, ok := flatMarks[tag]; ok {
				body = append(body, marks[side]...)
			} else if tag == "br" || markdown.IsBlock(tag) {
				body = append(body, '\n')
			}
		}
	}
}

var rawTextTags = setOf("iframe noembed noframes noscript script style textarea title")

func appendFlat(out, text []byte, lineEnd byte) []byte {
	for _, c := range text {
		switch c {
		case '<':
			out = append(out, "&lt;"...)
		case '\n', '\r':
			out = append(out, lineEnd)
		default:
			out = append(out, c)
		}
	}
	return out
}
