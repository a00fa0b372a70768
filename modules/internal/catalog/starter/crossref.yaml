openapi: 3.1.0
info: {title: Crossref in the starter catalogue, version: "1"}
paths:
  /works:
    get:
      operationId: works.search
      summary: Search scholarly works by words, author or filter
      x-summary-zh: 按关键词、作者或条件检索学术文献
      description: Articles, books and preprints that have a Crossref DOI. Matching is loose, so check the titles.
      x-aliases:
        en: [find papers, literature search, publications by an author, journal articles]
        zh: [搜索论文, 查找文献, 作者发表的文章, 期刊论文]
      tags: [literature]
      x-paging: {type: offset, param: offset, items: /message/items, total: /message/total-results, size_param: rows}
      parameters:
        - {name: query.bibliographic, x-name: query, in: query, required: true, description: "Words of the title, authors, journal or year.", schema: {type: string}, example: protein structure prediction}
        - {name: query.author, x-name: author, in: query, description: An author's name., schema: {type: string}}
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/rows"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/select"
      responses: {"200": {$ref: "#/components/responses/works"}}
  /works/{doi}:
    get:
      operationId: works.get
      summary: Get the metadata, citation count and references of a DOI
      x-summary-zh: 按 DOI 获取文献的元数据、被引次数和参考文献
      x-aliases:
        en: [look up a DOI, reference list of a paper, how often cited, licence and funders of an article]
        zh: [DOI 查询, 论文详情, 引用次数, 参考文献列表]
      tags: [literature]
      x-items: /message
      parameters:
        - {name: doi, in: path, required: true, description: "The DOI alone, without https://doi.org/.", schema: {type: string, pattern: '^10\.\d+/'}, example: 10.1038/s41586-021-03819-2}
      responses:
        "200":
          description: One work.
          content: {application/json: {schema: {properties: {message: {$ref: "#/components/schemas/work"}}}}}
  /journals:
    get:
      operationId: journals.search
      summary: Find journals and their ISSN by name
      x-summary-zh: 按刊名查找期刊及其 ISSN
      x-aliases: {en: [journal lookup, publisher of a journal], zh: [查期刊, 杂志, 刊号, 出版社]}
      tags: [literature]
      x-paging: {type: offset, param: offset, items: /message/items, total: /message/total-results, size_param: rows}
      parameters:
        - {name: query, in: query, required: true, description: Words of the journal's name., schema: {type: string}, example: Nucleic Acids Research}
        - $ref: "#/components/parameters/rows"
        - $ref: "#/components/parameters/offset"
      responses: {"200": {description: Journals.}}
  /journals/{issn}/works:
    get:
      operationId: journals.works
      summary: List the articles of one journal
      x-summary-zh: 列出某一期刊发表的文章
      x-aliases: {en: [latest papers in a journal, table of contents], zh: [期刊最新论文, 期刊目录]}
      tags: [literature]
      x-paging: {type: offset, param: offset, items: /message/items, total: /message/total-results, size_param: rows}
      parameters:
        - {name: issn, in: path, required: true, schema: {type: string, pattern: '^\d{4}-\d{3}[\dXx]$'}, example: 0305-1048}
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/rows"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/select"
      responses: {"200": {$ref: "#/components/responses/works"}}
  /funders:
    get:
      operationId: funders.search
      summary: Find research funders and their ids by name
      x-summary-zh: 按名称查找科研资助机构及其编号
      x-aliases: {en: [funding agency, grant body, foundation], zh: [基金会, 资助方, 科研基金]}
      tags: [literature]
      x-paging: {type: offset, param: offset, items: /message/items, total: /message/total-results, size_param: rows}
      parameters:
        - {name: query, in: query, required: true, description: Words of the funder's name., schema: {type: string}, example: Wellcome}
        - $ref: "#/components/parameters/rows"
        - $ref: "#/components/parameters/offset"
      responses: {"200": {description: Funders.}}
components:
  parameters:
    filter: {name: filter, in: query, description: "Crossref filters, such as from-pub-date:2024,type:journal-article.", schema: {type: string}}
    sort: {name: sort, in: query, description: Highest or newest first., schema: {type: string, enum: [relevance, published, is-referenced-by-count]}}
    rows: {name: rows, in: query, description: Items on a page., schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
    offset: {name: offset, in: query, description: Items to skip., schema: {type: integer, minimum: 0, maximum: 10000}}
    # Whole records carry their reference lists.
    select: {name: select, in: query, x-fixed: "DOI,title,author,issued,container-title,URL,type"}
  responses:
    works:
      description: A page of works.
      content:
        application/json:
          schema: {properties: {message: {properties: {items: {type: array, items: {$ref: "#/components/schemas/work"}}}}}}
  schemas:
    work:
      properties:
        DOI: {type: string}
        URL: {type: string}
        type: {type: string, description: "journal-article, posted-content (a preprint), book-chapter and others"}
        title: {type: array, items: {type: string}}
        container-title: {type: array, description: The journal or book, items: {type: string}}
        author: {type: array, items: {properties: {given: {type: string}, family: {type: string}, name: {type: string, description: An organisation}}}}
        issued: {type: object, properties: {date-parts: {type: array, description: "[[year, month, day]]"}}}
