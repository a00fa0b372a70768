package source

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/scirouter/scirouter/modules/internal/citations"
)

// Paper is a publication as one service describes it, in plain text.
type Paper struct {
	Title    string
	Authors  []string
	Year     int
	Venue    string
	Abstract string

	DOI, ArXiv, PMID string
	URL              string
	OpenAccessURL    string

	// Chapter is true for part of a book; Venue is then the book.
	Chapter   bool
	Retracted bool
}

// SetDOI sets the paper's DOI in its normal form. One of arXiv's own sets the arXiv id instead.
func (p *Paper) SetDOI(doi string) {
	switch ref, _ := citations.ParseDOI(doi); ref.Kind {
	case citations.DOI:
		p.DOI = ref.ID
	case citations.ArXiv:
		p.ArXiv = ref.ID
	}
}

// Has reports whether ref is one of the paper's identifiers.
func (p *Paper) Has(ref citations.Ref) bool {
	return ref.Kind == citations.DOI && ref.ID == p.DOI ||
		ref.Kind == citations.ArXiv && ref.ID == p.ArXiv ||
		ref.Kind == citations.PMID && ref.ID == p.PMID
}

// PaperQuery is a search for papers.
type PaperQuery struct {
	Text     string
	Limit    int
	YearFrom int // 0 for any
}

// ErrNotAsked means that a service cannot answer this sort of question, so it was not sent.
var ErrNotAsked = errors.New("the service was not asked")

// Library is a service that knows papers. Both methods may return ErrNotAsked.
type Library interface {
	// Search returns the best matches first. None is not an error.
	Search(context.Context, PaperQuery) ([]Paper, error)
	// Lookup returns the paper with that identifier, or ErrAbsent.
	Lookup(context.Context, citations.Ref) (Paper, error)
}

// Pick returns the paper that has the identifier, given the result of a request for it.
func Pick(ref citations.Ref, papers []Paper, err error) (Paper, error) {
	if err != nil {
		return Paper{}, err
	}
	for _, p := range papers {
		if p.Has(ref) {
			return p, nil
		}
	}
	return Paper{}, ErrAbsent
}

// DOIURL returns the address that resolves a DOI.
func DOIURL(doi string) string {
	return (&url.URL{Scheme: "https", Host: "doi.org", Path: "/" + doi}).String()
}

// PubMedURL returns the page of a PubMed record.
func PubMedURL(pmid string) string { return "https://pubmed.ncbi.nlm.nih.gov/" + pmid + "/" }

// WebURL returns address if it is an http or https URL, and otherwise nothing.
func WebURL(address string) string {
	address = strings.TrimSpace(address)
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	return strings.ReplaceAll(address, " ", "%20")
}

// ProbeLibrary searches for a subject on which every library has papers.
func ProbeLibrary(ctx context.Context, library Library) error {
	papers, err := library.Search(ctx, PaperQuery{Text: "protein folding", Limit: 3})
	if err == nil && len(papers) == 0 {
		return ErrWrongAnswer
	}
	return err
}
