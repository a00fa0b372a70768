package console

import (
	"net/url"
	"strconv"
)

const rowsPerPage = 50

// pager holds the links to the pages around this one. A link is empty at the end of the list.
type pager struct {
	Previous, Next string
}

// paginate returns the rows of the page that the address asks for.
func paginate[T any](address *url.URL, rows []T) ([]T, pager) {
	last := max(1, (len(rows)+rowsPerPage-1)/rowsPerPage)
	page, _ := strconv.Atoi(address.Query().Get("page"))
	page = min(max(page, 1), last)
	var links pager
	if page > 1 {
		links.Previous = withParam(address, "page", strconv.Itoa(page-1))
	}
	if page < last {
		links.Next = withParam(address, "page", strconv.Itoa(page+1))
	}
	return rows[(page-1)*rowsPerPage : min(page*rowsPerPage, len(rows))], links
}

// withParam returns the address with one parameter set, or removed if value is empty.
func withParam(address *url.URL, name, value string) string {
	query := address.Query()
	query.Del("done")
	query.Del(name)
	if value != "" {
		query.Set(name, value)
	}
	return (&url.URL{Path: address.Path, RawQuery: query.Encode()}).RequestURI()
}

// link is one of a set of choices that each have an address.
type link struct {
	Label   string
	URL     string
	Current bool
}
