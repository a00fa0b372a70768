package console

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/scirouter/scirouter/modules/internal/catalog"
	"github.com/scirouter/scirouter/modules/internal/lang"
	"github.com/scirouter/scirouter/modules/internal/rawjson"
)

const maxSearchBytes = 1000

var errSearchTooLong = refuse(http.StatusBadRequest, lang.Text{
	EN: "The search is longer than %d bytes.", ZH: "搜索内容超过了 %d 字节。"}.Format(maxSearchBytes))

func (c *Console) catalogPage(v *visit) error {
	query := catalog.Query{Text: strings.TrimSpace(v.r.URL.Query().Get("q")), Platform: v.r.URL.Query().Get("api")}
	if len(query.Text) > maxSearchBytes {
		return errSearchTooLong
	}
	found := c.app.Catalog().Find(query)
	endpoints, links := paginate(v.r.URL, found)
	return v.render(http.StatusOK, "catalog", struct {
		Query     catalog.Query
		APIs      []string
		Total     int
		Endpoints []*catalog.Endpoint
		Pager     pager
	}{query, c.app.Catalog().Platforms(), len(found), endpoints, links})
}

type endpointParam struct {
	Name, Description string
	Required          bool
	// Type and Choices are JSON from the parameter's schema.
	Type, Choices string
}

func (c *Console) endpointPage(v *visit) error {
	endpoint := c.app.Catalog().Lookup(v.r.PathValue("id"))
	if endpoint == nil {
		return errNotFound
	}
	data := struct {
		*catalog.Endpoint
		Parameters      []endpointParam
		Arguments, Curl string
		TryURL          string
	}{Endpoint: endpoint, Arguments: indentJSON(endpoint.Example())}
	for _, param := range endpoint.Params {
		var schema struct{ Type, Enum json.RawMessage }
		_ = json.Unmarshal(param.Schema, &schema) // a schema that is not an object names no type
		data.Parameters = append(data.Parameters, endpointParam{
			param.Name, param.Description, param.Required, bareJSON.Replace(string(schema.Type)), bareJSON.Replace(string(schema.Enum)),
		})
	}
	if prefix := c.site().catalogPath; prefix != "" {
		data.Curl = curl(c.publicURL+prefix+"/"+url.PathEscape(endpoint.ID), string(ownArguments(endpoint)))
	}
	if c.site().tool("call") != nil {
		data.TryURL = "/console/tools/call?endpoint=" + url.QueryEscape(endpoint.ID)
	}
	return v.render(http.StatusOK, "endpoint", data)
}

// ownArguments is an endpoint's example without the argument that names the endpoint.
func ownArguments(endpoint *catalog.Endpoint) []byte {
	example, _ := rawjson.Fields(endpoint.Example()) // it is made from an object
	return example.Delete("capability").Append(nil)
}

// bareJSON makes a string or a list of them readable.
var bareJSON = strings.NewReplacer(`","`, ", ", `,`, ", ", `"`, "", `[`, "", `]`, "")
