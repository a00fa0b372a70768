package extract

import (
	readability "codeberg.org/readeck/go-readability/v2"
	"golang.org/x/net/html"
)

// maxArticleWork bounds Readability, whose time grows with text length times
// depth: this much takes it about a second.
const maxArticleWork = 40_000_000

// mainContent picks the part of the page to show. When the article that it finds
// is suspiciously small, it shows more of the page instead.
func mainContent(root, body *html.Node, findArticle, isThread bool) *html.Node {
	var article *html.Node
	if findArticle && !isThread && articleWork(body, 1) <= maxArticleWork {
		article = readArticle(root)
	}

	removeFurniture(body)
	main := find(body, func(n *html.Node) bool { return n.Data == "main" || attr(n, "role") == "main" })
	length := 0
	if article != nil {
		length = textLength(article)
	}
	switch {
	case main != nil && length < textLength(main)/3:
		return main
	case article == nil || length < textLength(body)/20:
		return body
	}
	return article
}

func articleWork(n *html.Node, depth int) int {
	const perNode = 20
	work := depth * (perNode + len(n.Data))
	for child := range n.ChildNodes() {
		work += articleWork(child, depth+1)
	}
	return work
}

// readArticle runs Readability on a copy of the page. It may return nil.
func readArticle(root *html.Node) *html.Node {
	parser := readability.NewParser()
	parser.KeepClasses = true
	parser.DisableJSONLD = true
	article, err := parser.ParseDocument(root, nil)
	if err != nil || article.Node == nil {
		return nil
	}
	trimArticle(article.Node)
	return article.Node
}

var (
	furnitureTags  = setOf("nav footer aside button")
	furnitureRoles = setOf("navigation banner contentinfo complementary search dialog menu menubar")
	furnitureNames = setOf("nav navbar navigation menu sidebar footer breadcrumb breadcrumbs cookie cookies modal popup share signature")
)

// removeFurniture removes what surrounds a page's content, unless that is most of the page.
func removeFurniture(body *html.Node) {
	sizes := measure(body)
	prune(body, func(n *html.Node) bool {
		return sizes[n].text <= sizes[body].text/2 &&
			(furnitureTags[n.Data] || furnitureRoles[attr(n, "role")] || isNamed(n, furnitureNames))
	})
}

func trimArticle(article *html.Node) {}
